// What both PMI libraries hold between init and finalize: this rank's place in its step.
#pragma once

#include "lib/client/group.hpp"
#include "lib/compat/boundary.hpp"
#include "lib/compat/services.hpp"

namespace muster::compat {

class World : NonCopyable {
 public:
  // Throws if this is one task of several that was launched without muster.
  World();

  client::Group &group() { return group_; }
  Services &services() { return *services_; }

  int rank() const { return static_cast<int>(group_.rank()); }
  int size() const { return static_cast<int>(group_.size()); }
  const std::string &step() const { return group_.backend()->welcome().step; }
  const RankSet &local_ranks() const { return group_.backend()->welcome().local_ranks; }

  // Returns what `use` makes of the value, where it lies in shared memory, or else `absent`.
  // Group::get() would throw for an absent key, and MPI libraries probe for many.
  template <class Use>
  Code get(table::Key key, Code absent, Use &&use) {
    const auto found = group_.table().read([&](const table::Table &table) -> std::optional<Code> {
      const std::optional<View> value = table.find(key);
      if (!value) return std::nullopt;
      return use(*value);
    });
    if (found) return *found;
    if (key != table::Key{{}, kMappingKey}) return absent;
    const std::optional<Bytes> mapping = services_->job_attribute(kMappingKey);
    return mapping ? use(*mapping) : absent;
  }

  // Has the agent end the step and srun show `message`. False if there is no agent to tell.
  bool abort(int exit_code, View message);

 private:
  client::Group group_;
  std::optional<wire::local::Contact> contact_;
  std::unique_ptr<Services> services_;
};

// Ends the process, and first the whole step unless `world` is null.
[[noreturn]] void abort_and_exit(World *world, int exit_code, const char *message) noexcept;

// Says on stderr why `call`, which spawns or connects jobs, fails, and throws.
[[noreturn]] void fail_unsupported(View call);

}  // namespace muster::compat
