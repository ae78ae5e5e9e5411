#include "host/machine.hpp"

#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "process/spawn.hpp"
#include "util/limits.hpp"
#include "util/log.hpp"
#include "util/proc.hpp"
#include "util/timeouts.hpp"

namespace muster::host {
namespace {

std::string allowed_cpus(pid_t process) {
  constexpr View kLabel = "Cpus_allowed_list:";
  const Bytes status = proc::read(process, "status");
  for (const View line : split(status, "\n")) {
    if (line.starts_with(kLabel)) return std::string(trim(line.substr(kLabel.size())));
  }
  return {};
}

// Nothing if there is no such file.
std::optional<std::pair<dev_t, ino_t>> inode_of(const std::string &path) {
  struct stat status {};
  if (::lstat(path.c_str(), &status) != 0) return std::nullopt;
  return std::pair(status.st_dev, status.st_ino);
}

}  // namespace

Machine::Machine(io::Loop &loop, const wire::launch::AgentConfig &config)
    : loop_(loop),
      task_count_(config.entry.ranks.size()),
      directory_(wire::launch::step_directory(config.socket_name)),
      shared_directory_(wire::launch::shared_directory(config.socket_name)) {}

void Machine::task_started(Rank rank, pid_t process) {
  tasks_[rank] = process;
  if (process != 0) cgroups_.try_emplace(rank, process);
  scan_when_ready();
}

bool Machine::has_run_out_of_memory(Rank rank) const {
  return cgroups_.contains(rank) && cgroups_.at(rank).has_run_out_of_memory();
}

pid_t Machine::task_process(Rank rank) const {
  const auto task = tasks_.find(rank);
  return task == tasks_.end() ? 0 : task->second;
}

// ---- Facts ----

void Machine::with_facts(const std::function<void(const Facts &)> &done) {
  if (has_facts_) return done(facts_);
  waiters_.push_back(done);
  scan_when_ready();
}

void Machine::scan_when_ready() {
  if (scan_ || waiters_.empty() || tasks_.size() < task_count_) return;
  wire::launch::TopologyConfig config;
  for (const auto &[rank, process] : tasks_) {
    std::string cpus = allowed_cpus(process);
    if (cpus.empty()) continue;
    config.bindings.push_back(cpus);
    facts_.bindings[rank].cpus = std::move(cpus);
  }
  scan_.emplace(
      loop_, "muster-topology", wire::encode(config), timeouts::kTopologyScan,
      [this](std::optional<View> result, View failure) {
        if (!result) log_event("cannot scan the hardware, so each rank will: {}", failure);
        scanned(result ? wire::decode<wire::launch::Topology>(*result) : wire::launch::Topology());
      });
}

void Machine::scanned(const wire::launch::Topology &topology) {
  auto locality = topology.localities.begin();
  for (auto &[rank, binding] : facts_.bindings) {
    if (locality != topology.localities.end()) binding.locality = *locality++;
  }
  facts_.topology = topology.xml;
  if (!topology.xml.empty())
    facts_.topology_file = directory_.write_file("topology.xml", topology.xml);
  Bytes command = proc::read(tasks_.begin()->second, "cmdline").substr(0, 64 * limits::kKiB);
  std::replace(command.begin(), command.end(), '\0', ' ');
  facts_.command = trim(command);
  facts_.user = ::geteuid();
  has_facts_ = true;
  for (const auto &done : std::exchange(waiters_, {})) done(facts_);
}

// ---- Processes ----

// A zombie has ended.
bool Machine::is_running(pid_t process) const {
  const char state = proc::Stat(process).state;
  return state != '?' && state != 'Z';
}

bool Machine::sees_the_same(pid_t process, const std::string &path) const {
  const std::string root = str_format("/proc/{}/root", process);
  const std::string parent = path.substr(0, path.rfind('/') + 1);
  return inode_of(parent) && inode_of(parent) == inode_of(root + parent) &&
         inode_of(path) == inode_of(root + path);
}

// MPI leaves the search to the launcher. Those of MPICH and Open MPI try the same folders.
void Machine::locate(pid_t process, wire::spawn::Application &application) const {
  namespace fs = std::filesystem;
  const fs::path own = fs::read_symlink(str_format("/proc/{}/cwd", process));
  const fs::path directory = application.directory.empty() ? own : own / application.directory;
  if (!fs::is_directory(directory))
    fail(MUSTER_ERR_NOT_FOUND, "there is no directory {}", quote(application.directory));
  application.directory = directory;

  std::vector<fs::path> folders;
  const std::string path = application.path + ":" + proc::variable(process, "PATH");
  if (application.program.find('/') == std::string::npos) {
    for (const View folder : split(path, ":")) folders.push_back(own / folder);
  }
  folders.insert(folders.end(), {directory, own});
  for (const fs::path &folder : folders) {
    const fs::path file = folder / application.program;
    if (::access(file.c_str(), X_OK) != 0 || !fs::is_regular_file(file)) continue;
    application.program = file;
    return;
  }
  fail(MUSTER_ERR_NOT_FOUND, "there is no program {} that it may run", quote(application.program));
}

void Machine::end_aborted(pid_t process) {
  const auto handle = std::make_shared<Fd>(process::open_process(process));
  const auto timer = kill_timers_.emplace(kill_timers_.end());
  *timer = loop_.after(timeouts::kExitAfterAbort, [this, handle, timer] {
    ::syscall(SYS_pidfd_send_signal, handle->get(), SIGKILL, nullptr, 0);
    kill_timers_.erase(timer);
  });
}

}  // namespace muster::host
