#include "lib/comm/reduction.hpp"

#include <algorithm>
#include <cstring>
#include <vector>

#include "lib/comm/float_mode.hpp"
#include "util/error.hpp"
#include "util/per_thread.hpp"

namespace muster::comm {
namespace {

struct Type {
  View name;
  size_t size;
};

// In the order of muster_type_t and muster_op_t.
constexpr std::array<Type, kTypeCount> kTypes{{{"int8", 1},
                                               {"uint8", 1},
                                               {"int16", 2},
                                               {"uint16", 2},
                                               {"int32", 4},
                                               {"uint32", 4},
                                               {"int64", 8},
                                               {"uint64", 8},
                                               {"float32", 4},
                                               {"float64", 8},
                                               {"float16", 2},
                                               {"bfloat16", 2}}};
constexpr std::array<View, 5> kOps{"sum", "product", "min", "max", "average"};

size_t checked_element_size(const ReduceOp &reduce_op) {
  if (const ReduceOp::UserFunction *user = reduce_op.user) {
    if (user->combine == nullptr) fail(MUSTER_ERR_ARGUMENT, "the function is null");
    if (user->element_size == 0 || user->element_size > MUSTER_MAX_ELEMENT) {
      fail(MUSTER_ERR_ARGUMENT, "an element must have 1 to {} bytes, not {}", MUSTER_MAX_ELEMENT,
           user->element_size);
    }
    return user->element_size;
  }
  if (static_cast<size_t>(reduce_op.type) >= kTypes.size()) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a muster_type_t", reduce_op.type);
  }
  if (static_cast<size_t>(reduce_op.op) >= kOps.size()) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a muster_op_t", reduce_op.op);
  }
  return kTypes[reduce_op.type].size;
}

}  // namespace

Reduction::Reduction(const ReduceOp &reduce_op)
    : reduce_op_(reduce_op), element_size_(checked_element_size(reduce_op)) {
  if (reduce_op.user == nullptr) kernels_ = &usable_kernel_sets().back().types[reduce_op.type];
}

void Reduction::combine(char *out, const char *a, const char *b, size_t size) const {
  const DefaultFloatMode mode;
  if (kernels_ == nullptr) return combine_user(out, a, b, size);
  kernels_->combine[reduce_op_.op](out, a, b, size / element_size_);
}

// One input lies in a link's buffer, at any address. The caller's function gets aligned copies.
void Reduction::combine_user(char *out, const char *a, const char *b, size_t size) const {
  const DefaultLongDoubleMode mode;
  struct alignas(64) Block {
    char bytes[MUSTER_MAX_ELEMENT];
  };
  auto &blocks = per_thread<std::array<Block, 2>>();
  const size_t most = sizeof(Block) / element_size_ * element_size_;
  for (size_t at = 0; at < size; at += most) {
    const size_t some = std::min(most, size - at);
    std::memcpy(&blocks[0], a + at, some);
    std::memcpy(&blocks[1], b + at, some);
    reduce_op_.user->combine(&blocks[0], &blocks[1], some / element_size_,
                             reduce_op_.user->context);
    std::memcpy(out + at, &blocks[0], some);
  }
}

View name_of_type(uint32_t type) { return type < kTypes.size() ? kTypes[type].name : "unknown"; }
View name_of_op(uint32_t op) { return op < kOps.size() ? kOps[op] : "unknown"; }

}  // namespace muster::comm
