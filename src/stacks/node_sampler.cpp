#include "stacks/node_sampler.hpp"

#include "util/timeouts.hpp"

namespace muster::stacks {

using namespace wire::stacks;

Sampler::Sampler(io::Loop &loop, core::Node &node) : loop_(loop), node_(node) {
  node.transport().on<Take>([this](NodeId, const Take &request) { answer(request); });
}

void Sampler::take(Depth depth, Done done) {
  take(depth, node_.identity().entry.ranks, std::move(done));
}

void Sampler::take(Depth depth, const RankSet &ranks, Done done) {
  std::vector<Task> tasks;
  for (const Rank rank : ranks.list()) {
    const pid_t task = node_.host().task_process(rank);
    if (task != 0) tasks.push_back({rank, task, node_.rank_table().processes(rank)});
  }
  take(depth, std::move(tasks), std::move(done));
}

void Sampler::take(Depth depth, std::vector<Task> tasks, Done done) {
  requests_.push_back({{.depth = depth, .tasks = std::move(tasks)}, std::move(done)});
  if (requests_.size() == 1) begin();
}

void Sampler::begin() {
  const Config &config = requests_.front().config;
  const auto on_result = [this, tasks = config.tasks](std::optional<View> result, View failure) {
    std::vector<Sample> samples;
    if (result) samples = wire::decode<std::vector<Sample>>(*result);
    for (size_t at = 0; !result && at < tasks.size(); ++at) {
      samples.push_back(
          {{tasks[at].rank, tasks[at].process},
           {.summary = "no stack",
            .note = str_format("{}; `muster doctor` on its node checks that libdw is installed",
                               failure)}});
    }
    loop_.retire(std::move(helper_));
    const Done done = std::move(requests_.front().done);
    requests_.pop_front();
    if (!requests_.empty()) begin();
    done(samples);
  };
  helper_ = std::make_unique<host::Helper>(loop_, "muster-stacks", wire::encode(config),
                                           timeouts::kStacksOnNode, on_result);
}

void Sampler::answer(const Take &request) {
  take(request.depth, [this, serial = request.serial](const std::vector<Sample> &samples) {
    Merger merger;
    for (const Sample &sample : samples) {
      Group group{sample.stack, RankSet::of({&sample.process.rank, 1}), 1, {sample.process}};
      group.examples[0].host = node_.identity().entry.host;
      merger.add(group);
    }
    node_.transport().send(kHub, Taken{serial, merger.groups()});
  });
}

}  // namespace muster::stacks
