#include "util/limits.hpp"

#include "util/error.hpp"

namespace muster::limits {

void check_key(View key) {
  if (key.empty()) fail(MUSTER_ERR_ARGUMENT, "the key is empty");
  if (key.size() > kKey) {
    fail(MUSTER_ERR_LIMIT, "a key of {} bytes is over the limit of {}", key.size(), kKey);
  }
}

void check_value(size_t size) {
  if (size > kValue) {
    fail(MUSTER_ERR_LIMIT, "a value of {} bytes is over the limit of {} (16 MiB)", size, kValue);
  }
}

}  // namespace muster::limits
