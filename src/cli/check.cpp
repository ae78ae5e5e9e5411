// `muster check`: every rank tries each way of wiring up, and rank 0 reports.
#include <unistd.h>

#include "cli/commands.hpp"
#include "cli/world.hpp"
#include "lib/comm/collectives.hpp"
#include "util/socket.hpp"

namespace muster::cli {
namespace {

using client::Group;
namespace local = wire::local;

// `run` is a random id, so that a second `muster check` in the same step cannot pass by reading the
// first one's keys.
struct Trial {
  Group &world;
  std::string run;

  uint32_t next() const { return (world.rank() + 1) % world.size(); }
  std::string key(uint32_t rank) const { return str_format("muster-check-{}-{}", run, rank); }
  std::string value(uint32_t rank) const { return str_format("{}-from-{}", run, rank); }

  void expect(bool holds) const {
    if (!holds) fail(MUSTER_ERR_MISMATCH, "rank {} got a wrong result", world.rank());
  }
};

void try_store(const Trial &trial) {
  trial.world.put({{}, trial.key(trial.world.rank())}, trial.value(trial.world.rank()));
  trial.world.fence();
  for (uint32_t rank = 0; rank < trial.world.size(); ++rank) {
    trial.world.get({{}, trial.key(rank)},
                    [&](View got) { trial.expect(got == trial.value(rank)); });
  }
}

void try_publish(const Trial &trial) {
  if (trial.world.rank() == trial.world.size() - 1)
    trial.world.publish(trial.key(0), trial.value(0));
  trial.expect(trial.world.fetch(trial.key(0), MUSTER_FOREVER).answer() == trial.value(0));
}

void allgather_world_ranks(const Trial &trial, Group &group) {
  uint32_t parts = 0;
  group.exchange({wire::Operation::allgather, sizeof(Rank)}, wire::encode(trial.world.rank()),
                 [&](uint32_t rank, View part) {
                   trial.expect(wire::decode<Rank>(part) == group.world_rank(rank));
                   ++parts;
                 });
  trial.expect(parts == group.size());
}

void try_allgather(const Trial &trial) { allgather_world_ranks(trial, trial.world); }

void try_split(const Trial &trial) {
  const auto rank = static_cast<int>(trial.world.rank());
  Group half(trial.world.backend(), trial.world.split(rank % 2, -rank));
  trial.expect(half.size() == (trial.world.size() + 1 - trial.world.rank() % 2) / 2);
  allgather_world_ranks(trial, half);
  half.release();
}

void try_allreduce(const Trial &trial) {
  uint64_t sum = trial.world.rank();
  comm::Collectives(trial.world).reduce(&sum, &sum, 1, {MUSTER_UINT64, MUSTER_SUM});
  trial.expect(sum == uint64_t{trial.world.size()} * (trial.world.size() - 1) / 2);
}

// Opens its own PMI connection, which leaves PMI_FD unused for a program that follows.
void try_pmi(const Trial &trial) {
  local::Reply hello;
  const Fd socket = local::Connection(need_agent(), local::Purpose::pmi, hello).take_socket();
  const auto ask = [&](const std::string &command) {
    trial.expect(send_all(socket.get(), "cmd=" + command + "\n"));
    std::string line;
    for (char c = 0; receive_all(socket.get(), {&c, 1}) && c != '\n';) line += c;
    trial.expect(line.find(" rc=0") != std::string::npos);
    return line;
  };
  const uint32_t rank = trial.world.rank();
  ask("init pmi_version=1 pmi_subversion=1");
  ask(str_format("put key=pmi-{} value={}", trial.key(rank), trial.value(rank)));
  ask("barrier_in");
  trial.expect(ask("get key=pmi-" + trial.key(trial.next())).ends_with(trial.value(trial.next())));
  ask("finalize");
}

std::string describe_layout(Group &world) {
  const auto roster = wire::decode<wire::Roster>(world.backend()->call(local::Describe{}).answer());
  std::string text = str_format("step {}: {} on {}\n", world.backend()->welcome().step,
                                counted(world.size(), "rank"), counted(roster.size(), "node"));
  for (size_t node = 0; node < roster.size(); ++node) {
    text +=
        str_format("  node {} ({}): {} {}\n", node, printable(roster[node].host),
                   roster[node].ranks.size() == 1 ? "rank" : "ranks", roster[node].ranks.text());
  }
  return text;
}

}  // namespace

int check() {
  constexpr std::array<std::pair<View, void (*)(const Trial &)>, 6> kTrials{{
      {"put, fence, get", try_store},
      {"publish, fetch", try_publish},
      {"allgather", try_allgather},
      {"split", try_split},
      {"allreduce", try_allreduce},
      {"PMI", try_pmi},
  }};
  return in_world([&](Group &world) {
    const bool reports = world.rank() == 0;
    const Trial trial{world, world.broadcast_result(wire::Operation::broadcast,
                                                    [] { return to_hex(random_bytes(8)); })};
    if (reports) write_all(STDOUT_FILENO, describe_layout(world));
    for (const auto &[name, run] : kTrials) {
      const Time start = Clock::now();
      if (const Error error = catch_error([&, run = run] { run(trial); })) {
        world.backend()->call(local::Abort{1, str_format("check of {}: {}", name, error.message)});
        throw Exception(error);
      }
      // Rank 0 may print "ok" only after every rank has passed.
      world.fence();
      const std::chrono::duration<double, std::milli> took = Clock::now() - start;
      if (reports)
        write_all(STDOUT_FILENO, str_format("{:<16} ok {:8.2f} ms\n", name, took.count()));
    }
  });
}

}  // namespace muster::cli
