// `muster bench`: every rank times a fence, a barrier and allreduces, and rank 0 reports.
#include <unistd.h>

#include <CLI/App.hpp>

#include "cli/commands.hpp"
#include "cli/world.hpp"
#include "lib/comm/collectives.hpp"

namespace muster::cli {
namespace {

using limits::kKiB;
using limits::kMiB;

// In the order of muster_algorithm_t.
constexpr std::array<View, 4> kAlgorithms{"auto", "doubling", "tree", "ring"};
constexpr int kWarmUps = 2;

struct Options {
  std::vector<size_t> sizes{8,          128,  2 * kKiB, 16 * kKiB, 64 * kKiB,
                            256 * kKiB, kMiB, 8 * kMiB, 64 * kMiB};
  std::vector<std::string> algorithms{"auto"};
  unsigned repetitions = 0;
  bool json = false;
};

// Times are in microseconds.
struct Row {
  View operation;
  size_t bytes = 0;
  View algorithm{};
  double median = 0;
  double fastest = 0;
  double slowest = 0;

  double gigabytes_a_second() const { return static_cast<double>(bytes) / median / 1e3; }
};

std::string as_text(const Row &row) {
  const bool has_data = !row.algorithm.empty();
  return str_format("{:<10}{:>11} {:<9}{:>11.1f}{:>11.1f}{:>11.1f}{}\n", row.operation,
                    has_data ? std::to_string(row.bytes) : "", row.algorithm, row.median,
                    row.fastest, row.slowest,
                    has_data ? str_format("{:>8.2f}", row.gigabytes_a_second()) : "");
}

std::string as_json(const Row &row) {
  const std::string data =
      row.algorithm.empty() ? ""
                            : str_format(R"("bytes": {}, "algorithm": "{}", "gb_per_s": {:.4f}, )",
                                         row.bytes, row.algorithm, row.gigabytes_a_second());
  return str_format(
      R"({{"operation": "{}", {}"median_us": {:.3f}, "min_us": {:.3f}, "max_us": {:.3f}}})",
      row.operation, data, row.median, row.fastest, row.slowest);
}

class Sweep {
 public:
  Sweep(client::Group &world, const Options &options) : world_(world), options_(options) {}

  void run() {
    const uint32_t nodes = world_.backend()->welcome().node_count;
    if (!options_.json) {
      print(str_format("{} on {}; sums of float32\n{:<10}{:>11} {:<9}{:>11}{:>11}{:>11}{:>8}\n",
                       counted(world_.size(), "rank"), counted(nodes, "node"), "operation", "bytes",
                       "algorithm", "median us", "min us", "max us", "GB/s"));
    }
    time({"fence"}, [&] { world_.fence(); });
    time({"barrier"}, [&] { collectives_.barrier(); });
    for (const size_t size : options_.sizes) {
      for (const std::string &algorithm : options_.algorithms) allreduce(size, algorithm);
    }
    if (options_.json) {
      print(str_format("{{\"ranks\": {}, \"nodes\": {}, \"results\": [\n  {}\n]}}\n", world_.size(),
                       nodes, join(json_rows_, ",\n  ")));
    }
  }

 private:
  void print(View text) const {
    if (world_.rank() == 0) write_all(STDOUT_FILENO, text);
  }

  // The terms are small enough for every sum to be exact.
  void allreduce(size_t size, View algorithm) {
    std::vector<float> in(size / sizeof(float));
    std::vector<float> out(in.size());
    for (size_t at = 0; at < in.size(); ++at)
      in[at] = static_cast<float>(world_.rank() % 2 + at % 7);
    collectives_.set_algorithm(static_cast<int>(
        std::find(kAlgorithms.begin(), kAlgorithms.end(), algorithm) - kAlgorithms.begin()));
    time({"allreduce", size, algorithm}, [&] {
      collectives_.reduce(in.data(), out.data(), in.size(), {MUSTER_FLOAT32, MUSTER_SUM});
    });
    for (size_t at = 0; at < out.size(); ++at) {
      const size_t expected = world_.size() / 2 + world_.size() * (at % 7);
      if (out[at] != static_cast<float>(expected)) {
        fail(MUSTER_ERR_MISMATCH, "rank {} got a wrong sum of {} bytes", world_.rank(), size);
      }
    }
  }

  // Each repetition starts from a barrier, and takes as long as its slowest rank.
  void time(Row row, const std::function<void()> &action) {
    const unsigned usual = row.bytes < kMiB ? 101 : 9;
    std::vector<double> times(options_.repetitions == 0 ? usual : options_.repetitions);
    for (int warm_up = 0; warm_up < kWarmUps; ++warm_up) action();
    for (double &took : times) {
      collectives_.barrier();
      const Time start = Clock::now();
      action();
      took = std::chrono::duration<double, std::micro>(Clock::now() - start).count();
    }
    collectives_.reduce(times.data(), times.data(), times.size(), {MUSTER_FLOAT64, MUSTER_MAX});
    std::sort(times.begin(), times.end());
    row.median = std::max(times[times.size() / 2], 1e-3);
    row.fastest = times.front();
    row.slowest = times.back();
    options_.json ? json_rows_.push_back(as_json(row)) : print(as_text(row));
  }

  client::Group &world_;
  const Options &options_;
  comm::Collectives collectives_{world_};
  std::vector<std::string> json_rows_;
};

}  // namespace

Action bench(CLI::App &command) {
  const auto options = std::make_shared<Options>();
  const auto is_whole = [](const std::string &bytes) {
    return parse_number<size_t>(bytes).value_or(1) % sizeof(float) == 0
               ? ""
               : bytes + " is not a multiple of 4 bytes";
  };
  command
      .add_option("-s,--sizes", options->sizes,
                  "Bytes to reduce, such as 8,64K,1MiB (default: nine sizes from 8 to 64M)")
      ->delimiter(',')
      ->transform(CLI::AsSizeValue(false).description(""))
      ->check(is_whole)
      ->type_name("SIZE,...");
  command.add_option("-a,--algorithms", options->algorithms, "Those to try (default: auto)")
      ->delimiter(',')
      ->transform(CLI::IsMember(std::vector<std::string>(kAlgorithms.begin(), kAlgorithms.end()),
                                CLI::ignore_case));
  command
      .add_option("-r,--repetitions", options->repetitions,
                  "For each row (default: 101, and 9 from 1 MiB up)")
      ->check(CLI::Range(1U, 1000000U));
  command.add_flag("--json", options->json, "Print JSON in place of a table");
  return
      [options] { return in_world([&](client::Group &world) { Sweep(world, *options).run(); }); };
}

}  // namespace muster::cli
