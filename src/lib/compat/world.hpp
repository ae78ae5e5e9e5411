// The drop-in libpmi and libpmi2. World is the state that both keep between init and finalize.
//
// The path of one call:
// 1. The C function (pmi/pmi.cpp, pmi2/pmi2.cpp) gets the state from Current, and checks its
//    arguments.
// 2. Puts, fences and gets go to a client::Group, as libmuster's do. In libpmi they first pass
//    through Spaces.
// 3. Attributes, names and the ring go to Services, which asks the agent in PMI-2's text protocol.
// 4. guarded() turns any exception into a PMI error number.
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

  // Calls `use` with a view of the value in shared memory, and returns its result. Returns `absent`
  // if there is no such key: Group::get() would throw, which is slow for MPI libraries that probe
  // for many keys.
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

  // Asks the agent to end the step, with `message` on srun's stderr. False if no agent was told.
  bool abort(int exit_code, View message);

 private:
  client::Group group_;
  std::optional<wire::local::Contact> contact_;
  std::unique_ptr<Services> services_;
};

// Aborts the whole step, unless `world` is null, and then exits the process.
[[noreturn]] void abort_and_exit(World *world, int exit_code, const char *message) noexcept;

// For a `call` that would spawn or connect jobs: prints on stderr why it fails, and throws.
[[noreturn]] void fail_unsupported(View call);

}  // namespace muster::compat
