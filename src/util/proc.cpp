#include "util/proc.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <utility>

#include "util/fd.hpp"
#include "util/text.hpp"

namespace muster::proc {

Bytes read(pid_t process, View file) {
  return read_file_or_nothing(str_format("/proc/{}/{}", process, file));
}

Bytes read_thread(pid_t thread, View file) {
  return read(thread, str_format("task/{}/{}", thread, file));
}

std::vector<pid_t> all() {
  std::vector<pid_t> found;
  for (const std::string &entry : list_directory(AT_FDCWD, "/proc")) {
    if (const auto process = parse_number<pid_t>(entry)) found.push_back(*process);
  }
  return found;
}

std::vector<pid_t> children(pid_t process) {
  std::vector<pid_t> found;
  for (const std::string &thread : list_directory(AT_FDCWD, str_format("/proc/{}/task", process))) {
    const Bytes list = read(process, str_format("task/{}/children", thread));
    for (const View child : split(list, " "))
      found.push_back(parse_number<pid_t>(child).value_or(0));
  }
  return found;
}

std::vector<pid_t> tree(pid_t root) {
  std::vector<pid_t> found{root};
  for (size_t next = 0; next < found.size(); ++next) {
    const Bytes list = read_thread(found[next], "children");
    for (const View child : split(list, " "))
      found.push_back(parse_number<pid_t>(child).value_or(0));
  }
  return found;
}

std::string variable(pid_t process, View name) {
  const Bytes environment = read(process, "environ");
  for (const View entry : split(environment, View("\0", 1))) {
    if (entry.starts_with(name) && entry.substr(name.size()).starts_with('='))
      return std::string(entry.substr(name.size() + 1));
  }
  return {};
}

std::vector<pid_t> with_variable(View name, View value) {
  std::vector<pid_t> found = all();
  std::erase_if(found, [&](pid_t process) { return variable(process, name) != value; });
  return found;
}

// The name is in parentheses, and can hold anything.
Stat::Stat(pid_t process) {
  constexpr size_t kUserTime = 11;
  constexpr size_t kSystemTime = 12;
  constexpr size_t kThreads = 17;
  const Bytes stat = read(process, "stat");
  const std::vector<View> fields = split(View(stat).substr(stat.rfind(')') + 1), " ");
  if (fields.size() <= kThreads) return;
  const auto number = [&](size_t at) { return parse_number<int64_t>(fields[at]).value_or(0); };
  name = stat.substr(stat.find('(') + 1, stat.rfind(')') - stat.find('(') - 1);
  state = fields[0].front();
  threads = static_cast<uint32_t>(number(kThreads));
  cpu_time = Duration((number(kUserTime) + number(kSystemTime)) * 1000 / ::sysconf(_SC_CLK_TCK));
}

std::optional<bool> IdleMeter::was_idle(Duration interval) {
  const auto elapsed = Clock::now() - measured_at_;
  if (elapsed < interval) return std::nullopt;
  measured_at_ += elapsed;
  const Stat stat(process_);
  const Duration used = stat.cpu_time - std::exchange(cpu_time_, stat.cpu_time);
  return stat.state != '?' && used * 10 < elapsed;
}

}  // namespace muster::proc
