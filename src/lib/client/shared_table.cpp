#include "lib/client/shared_table.hpp"

#include <mutex>

namespace muster::client {

void SharedTable::refresh() {
  if (const std::shared_lock lock(mutex_); is_current()) return;
  const std::unique_lock lock(mutex_);
  if (is_current()) return;
  const wire::local::Reply reply = backend_.call(wire::local::OpenTable{group_});
  if (!reply.attached) fail_system("receive the shared table", EMFILE);
  table_ = table::Table(Mapping(reply.attached, Mapping::Access::read));
}

}  // namespace muster::client
