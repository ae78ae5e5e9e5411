#include "wire/stacks.hpp"

#include "util/json.hpp"

namespace muster::wire::stacks {
namespace {

constexpr size_t kMostExamples = 4;

std::string label_of(const Group &group) {
  const size_t ranks = group.ranks.size();
  const bool has_workers = !group.examples.at(0).worker.empty();
  if (!has_workers && group.process_count == ranks && ranks > kMostExamples) {
    return str_format("{} ({})", counted(ranks, "rank"), group.ranks.text(8));
  }
  if (group.process_count > kMostExamples) {
    return str_format("{} processes of {} ({})", group.process_count, counted(ranks, "rank"),
                      group.ranks.text(8));
  }
  std::vector<std::string> names;
  for (const Process &process : group.examples) {
    names.push_back(str_format("{}{} on {}", has_workers ? "RANK=" : "",
                               has_workers ? process.worker : std::to_string(process.rank),
                               printable(process.host)));
  }
  const std::string count = has_workers ? counted(group.process_count, "worker")
                            : group.process_count == ranks
                                ? counted(ranks, "rank")
                                : str_format("{} processes", group.process_count);
  return str_format("{} ({})", count, join(names, ", "));
}

}  // namespace

void Merger::add(const Group &group) {
  Group &merged = by_stack_[group.stack];
  merged.ranks.add(group.ranks);
  merged.process_count += group.process_count;
  for (const Process &process : group.examples) {
    const auto place =
        std::find_if(merged.examples.begin(), merged.examples.end(),
                     [&](const Process &other) { return other.rank > process.rank; });
    merged.examples.insert(place, process);
  }
  merged.examples.resize(std::min(merged.examples.size(), kMostExamples));
}

std::vector<Group> Merger::groups() const {
  std::multimap<std::pair<int64_t, Rank>, const Stack *> order;
  for (const auto &[stack, group] : by_stack_)
    order.emplace(std::pair(-int64_t{group.process_count}, group.ranks.front()), &stack);
  std::vector<Group> groups;
  for (const auto &[place, stack] : order) groups.emplace_back(by_stack_.at(*stack)).stack = *stack;
  return groups;
}

std::vector<std::string> describe(std::span<const Group> groups, size_t most) {
  size_t width = 0;
  for (const Group &group : groups) width = std::max(width, label_of(group).size());
  std::vector<std::string> lines;
  std::map<View, RankSet> notes;
  for (size_t at = 0; at < groups.size(); ++at) {
    if (groups.size() > most && at == most / 2) {
      lines.push_back(str_format("  {} more; `muster stacks` shows all", groups.size() - most));
      at += groups.size() - most;
    }
    const Group &group = groups[at];
    lines.push_back(str_format("  {:<{}}  {}", label_of(group), width, group.stack.summary));
    if (!group.stack.note.empty()) notes[group.stack.note].add(group.ranks);
    for (const Thread &thread : group.stack.threads) {
      lines.push_back(str_format("    {}:", thread.name));
      for (const std::string &frame : thread.frames) lines.push_back("      " + frame);
    }
  }
  for (const auto &[note, ranks] : notes) {
    lines.push_back(
        str_format("  rank{} {}: {}", ranks.size() == 1 ? "" : "s", ranks.text(8), note));
  }
  return lines;
}

std::string to_json(std::span<const Group> groups) {
  return json::array(groups, [](const Group &group) {
    const auto process = [](const Process &one) {
      return json::object({{"rank", std::to_string(one.rank)},
                           {"node", json::text(one.host)},
                           {"pid", std::to_string(one.pid)},
                           {"worker", json::text_or_null(one.worker)}});
    };
    const auto thread = [](const Thread &one) {
      return json::object(
          {{"name", json::text(one.name)}, {"frames", json::array(one.frames, json::text)}});
    };
    return json::object({{"ranks", json::text(group.ranks.text())},
                         {"processes", std::to_string(group.process_count)},
                         {"examples", json::array(group.examples, process)},
                         {"summary", json::text(group.stack.summary)},
                         {"call", json::text_or_null(group.stack.call)},
                         {"note", json::text_or_null(group.stack.note)},
                         {"threads", json::array(group.stack.threads, thread)}});
  });
}

}  // namespace muster::wire::stacks
