// scale [NAME=VALUE...]: simulates a step, and prints a row for each thing that it does.
//
// The names are nodes, each, fanout, keys (a rank puts that many in one fence; 0 leaves it out),
// bytes (each rank's in the allgather; likewise) and the members of Model.
#include <malloc.h>
#include <unistd.h>

#include <cstdlib>

#include "tests/scale/cluster.hpp"

namespace muster::scale {
namespace {

constexpr Rank kRanksPerNcclId = 128;
constexpr size_t kNcclIdSize = 128;

struct Options {
  double nodes = 16384;
  double each = 8;
  double fanout = Settings().fanout;
  double keys = 0;
  double bytes = 64;
  Model model;
};

Options parse(std::span<char *const> words) {
  Options options;
  Model &model = options.model;
  const std::map<View, double *> names{
      {"nodes", &options.nodes},   {"each", &options.each},
      {"fanout", &options.fanout}, {"keys", &options.keys},
      {"bytes", &options.bytes},   {"latency", &model.latency},
      {"message", &model.message}, {"handshake", &model.handshake},
      {"rank", &model.rank},       {"byte", &model.byte},
      {"cores", &model.cores},     {"bytes_per_microsecond", &model.bytes_per_microsecond}};
  for (const View word : words) {
    const View name = word.substr(0, word.find('='));
    const auto value = parse_number<double>(word.substr(word.find('=') + 1));
    if (!names.contains(name) || !value || *value < 0) {
      fail(MUSTER_ERR_ARGUMENT, "{} is not a known NAME=NUMBER", quote(word));
    }
    *names.at(name) = *value;
  }
  if (options.nodes < 1 || options.each < 1 || options.nodes * options.each < 2) {
    fail(MUSTER_ERR_ARGUMENT, "a step needs a node, and two ranks");
  }
  return options;
}

void require(bool holds, View what) {
  if (!holds) fail(MUSTER_ERR_MISMATCH, "{} went wrong", what);
}

class Experiment : NonCopyable {
 public:
  explicit Experiment(const Options &options)
      : options_(options),
        size_(static_cast<Rank>(options.nodes * options.each)),
        cluster_(static_cast<uint32_t>(options.nodes), static_cast<uint32_t>(options.each),
                 Settings::from(str_format("fanout={}", options.fanout)), options.model) {}

  void run() {
    print(
        "| Simulated | Time, ms | Busiest node, kB | Agent, kB | Hub, kB | Root's core, ms | Hub's "
        "core, ms |\n"
        "|---|--:|--:|--:|--:|--:|--:|");
    // The first fence starts while the hub is still busy with the handshakes.
    print_row("Join", cluster_.join());
    row("First fence", fence(0));
    row("Empty fence", fence(0));
    if (const auto keys = static_cast<int>(options_.keys)) {
      row("First fence with puts", fence(keys));
      row("Fence with puts", fence(keys));
    }
    if (const auto bytes = static_cast<size_t>(options_.bytes)) {
      row("NCCL ids", exchange(kRanksPerNcclId, kNcclIdSize));
      row("Allgather", exchange(1, bytes));
    }
    print_row("Verdict", verdict());
    if (cluster_.last_connection() > 0) {
      print(str_format("\nThe hub has every node's connection after {:.0f} ms.",
                       cluster_.last_connection() / 1000));
    }
  }

 private:
  static void print(const std::string &line) { write_all(STDOUT_FILENO, line + "\n"); }

  // The next row starts with every host idle.
  void row(View name, double microseconds) {
    print_row(name, microseconds);
    cluster_.rest();
  }

  void print_row(View name, double microseconds) const {
    size_t traffic = 0;
    size_t memory = 0;
    for (NodeId node = 0; node < cluster_.node_count(); ++node) {
      const Cluster::Usage &usage = cluster_.usage(node);
      traffic = std::max({traffic, usage.sent, usage.received});
      memory = std::max(memory, usage.memory.peak);
    }
    const auto real = [this](NodeId host) {
      return std::chrono::duration<double, std::milli>(cluster_.usage(host).real_time).count();
    };
    print(str_format("| {} | {:.2f} | {} | {} | {} | {:.1f} | {:.1f} |", name, microseconds / 1000,
                     traffic / 1000, memory / 1000, cluster_.usage(kHub).memory.peak / 1000,
                     real(0), real(kHub)));
  }

  double fence(int keys) {
    const Bytes value(static_cast<size_t>(options_.bytes), 'v');
    return cluster_.on_every_rank([&](core::Node &node, Rank rank) {
      programs_[rank] = node.rank_table().open(rank, health::Library::native);
      for (int key = 0; key < keys; ++key)
        node.put(kWorld, rank, {{"", str_format("{}.{}", rank, key)}, value});
      node.fence(kWorld, rank, [&, rank](const Error &error) {
        const std::string far_key = str_format("{}.{}", size_ - 1 - rank, keys - 1);
        require(!error &&
                    (keys == 0 || node.store().table(kWorld).table().find({"", far_key}) == value),
                "a fence");
        cluster_.release(rank);
      });
    });
  }

  // Every `stride`th rank brings `size` bytes, and each node's first rank checks them all.
  double exchange(Rank stride, size_t size) {
    const auto part_of = [&](Rank rank) {
      return rank % stride == 0 ? str_format("{:>{}}", rank, size).substr(0, size) : "";
    };
    Bytes all;
    for (Rank rank = 0; rank < size_; rank += stride)
      wire::append(all, wire::Part{rank, part_of(rank)});
    return cluster_.on_every_rank([&](core::Node &node, Rank rank) {
      const bool checks = rank == node.identity().entry.ranks.front();
      node.allgather().enter(kWorld, rank, {wire::Operation::allgather, size}, part_of(rank),
                             [&, rank, checks](const exchange::RoundResult &outcome) {
                               require(!checks || outcome.parts() == all, "an exchange");
                               cluster_.release(rank);
                             });
    });
  }

  // The last rank exits as all the others enter a fence.
  double verdict() {
    const double time = cluster_.on_every_rank([&](core::Node &node, Rank rank) {
      if (rank + 1 == size_) return node.exited(rank, {0});
      node.fence(kWorld, rank, [](const Error &) { require(false, "the last fence"); });
    });
    require(cluster_.said.size() == 1 &&
                cluster_.said[0].find(str_format("cannot complete: rank {} ", size_ - 1)) !=
                    Bytes::npos,
            "the verdict");
    return time;
  }

  const Options options_;
  const Rank size_;
  // Declared first, so that they outlive their nodes.
  std::map<Rank, std::shared_ptr<health::RankTable::Program>> programs_;
  Cluster cluster_;
};

}  // namespace
}  // namespace muster::scale

int main(int count, char **arguments) {
  using namespace muster;
  // Each node in turn puts the same large result together: keep the pages.
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, INT32_MAX);
  const Error error = catch_error([&] {
    scale::Experiment(scale::parse({arguments + 1, arguments + count})).run();
  });
  if (error) print_message(error.message);
  return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
