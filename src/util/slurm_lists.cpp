#include "util/slurm_lists.hpp"

#include "util/error.hpp"
#include "util/limits.hpp"

namespace muster {
namespace {

void check_list_size(size_t size) {
  if (size > limits::kRanks) fail(MUSTER_ERR_LIMIT, "a list of nodes has over {}", limits::kRanks);
}

void add_hosts(std::vector<std::string> &hosts, const std::string &start, View rest) {
  const size_t open = rest.find('[');
  const size_t close = rest.find(']', open);
  if (close == View::npos) return hosts.push_back(start + std::string(rest));
  for (const View range : split(rest.substr(open + 1, close - open - 1), ",")) {
    const View first = range.substr(0, range.find('-'));
    const uint64_t last = parse_number<uint32_t>(range.substr(range.find('-') + 1)).value_or(0);
    for (uint64_t number = parse_number<uint32_t>(first).value_or(0); number <= last; ++number) {
      check_list_size(hosts.size());
      add_hosts(hosts, str_format("{}{}{:0{}}", start, rest.substr(0, open), number, first.size()),
                rest.substr(close + 1));
    }
  }
}

}  // namespace

bool affects_slurm_requests(View variable) {
  return (variable.starts_with("SLURM_") && !variable.starts_with("SLURM_CONF")) ||
         variable.starts_with("_SLURM") || variable.starts_with("SRUN_");
}

std::vector<std::string> expand_hosts(View list) {
  std::vector<std::string> hosts;
  size_t start = 0;
  bool is_in_brackets = false;
  for (size_t at = 0; at <= list.size(); ++at) {
    if (at < list.size() && (list[at] == '[' || list[at] == ']')) is_in_brackets = list[at] == '[';
    if (at < list.size() && (list[at] != ',' || is_in_brackets)) continue;
    if (const View name = trim(list.substr(start, at - start)); !name.empty())
      add_hosts(hosts, "", name);
    start = at + 1;
  }
  return hosts;
}

std::vector<uint32_t> expand_counts(View list) {
  std::vector<uint32_t> counts;
  for (const View entry : split(list, ",")) {
    const std::vector<View> numbers = split(entry, "(x)");
    if (numbers.empty()) continue;
    const size_t times = numbers.size() > 1 ? parse_number<uint32_t>(numbers[1]).value_or(1) : 1;
    check_list_size(counts.size() + times);
    counts.insert(counts.end(), times, parse_number<uint32_t>(numbers[0]).value_or(0));
  }
  return counts;
}

}  // namespace muster
