#include "lib/nccl/communicator.hpp"

#include <algorithm>
#include <cstdlib>

#include "lib/client/wait_report.hpp"
#include "lib/nccl/init.hpp"
#include "util/timeouts.hpp"

namespace muster::nccl {
namespace {

using client::Group;

uint32_t ranks_per_id() {
  constexpr uint32_t kDefault = 128;
  const char *text = std::getenv("MUSTER_NCCL_RANKS_PER_ID");
  if (text == nullptr || *text == '\0') return kDefault;
  const uint32_t count = parse_number<uint32_t>(trim(text)).value_or(0);
  if (count == 0) {
    fail(MUSTER_ERR_ARGUMENT, "MUSTER_NCCL_RANKS_PER_ID is {}, not a number from 1 up",
         quote(text));
  }
  return count;
}

// NCCL gives each id a block of ranks, the longer blocks first. A block's first rank makes its id.
bool makes_id(uint32_t rank, uint32_t size) {
  const uint32_t blocks = takes_several_ids() ? (size - 1) / ranks_per_id() + 1 : 1;
  const uint32_t length = size / blocks;
  const uint32_t in_longer_blocks = size % blocks * (length + 1);
  return (rank < in_longer_blocks ? rank % (length + 1) : (rank - in_longer_blocks) % length) == 0;
}

// The local rank in the step, not in the group, so that a task has the same GPU in every group.
uint32_t local_rank(const client::Backend &backend) {
  return static_cast<uint32_t>(
      backend.welcome().local_ranks.within(RankSet::below(backend.rank())).size());
}

// NCCL may set the variable from nccl.conf, so call this only after NCCL has made an id.
void warn_of_fixed_address() {
  if (const char *address = std::getenv("NCCL_COMM_ID")) {
    print_message(str_format(
        "NCCL_COMM_ID={} gives every communicator the same id, and works only if that is a free "
        "port of its rank 0's host; unset it",
        printable(address)));
  }
}

// Reports the wait for the settings `warn` and `timeout`. The report lists no rank as needed,
// because the hub may learn that a rank has finished and exited before it learns that this wait is
// over.
std::unique_ptr<client::WaitReport> report_wait(const Group &group) {
  const auto contact = wire::local::Contact::from_environment();
  if (!contact) return nullptr;
  std::vector<Rank> members(group.size());
  for (uint32_t rank = 0; rank < group.size(); ++rank) members[rank] = group.world_rank(rank);
  return std::make_unique<client::WaitReport>(*contact,
                                              wire::WaitInfo{"NCCL init", RankSet::of(members)});
}

// NCCL waits for ever for a rank that has exited, or whose own init has failed. So the ranks
// exchange their status through the agents: as soon as all have finished, and until then at growing
// intervals. This also keeps each rank that made an id alive until the id's bootstrap root has
// served all ranks.
void await_all_ranks(Group &group, InitThread &init) {
  std::unique_ptr<client::WaitReport> report;
  for (Duration interval = timeouts::kFirstNcclCheck;;
       interval = std::min(2 * interval, timeouts::kLongestNcclCheck)) {
    const bool finished = init.wait(interval);
    const std::vector<Bytes> busy = group.gather_results(wire::Operation::nccl_id, [&] {
      if (finished && init.error()) throw Exception(init.error());
      return finished ? Bytes() : Bytes(1, '\0');
    });
    if (busy.empty()) return;
    // Ranks that have finished report the wait too, or the hub would blame them for the delay.
    if (!report) report = report_wait(group);
  }
}

}  // namespace

ncclComm *make_communicator(Group &group, const void *config) {
  InitArguments arguments{group.rank(), group.size(), {}, {}};
  Device device;
  // No rank enters NCCL until all are here, each with NCCL and a GPU.
  std::vector<Bytes> ids = group.gather_results(wire::Operation::nccl_id, [&] {
    arguments.config = copy_config(config);
    const bool is_maker = makes_id(group.rank(), group.size());
    device = Device::choose(local_rank(*group.backend()));
    return is_maker ? make_id() : Bytes();
  });
  // With NCCL_COMM_ID set, all ids are the same, and NCCL accepts only one.
  ids.erase(std::unique(ids.begin(), ids.end()), ids.end());
  arguments.ids = join(ids, "");
  if (arguments.ids.empty() || arguments.ids.size() != ids.size() * kIdSize) {
    fail(MUSTER_ERR_MISMATCH, "the ranks are not all making an NCCL communicator");
  }
  if (group.rank() == 0) warn_of_fixed_address();
  InitThread init(device, std::move(arguments));
  await_all_ranks(group, init);
  return init.take();
}

}  // namespace muster::nccl
