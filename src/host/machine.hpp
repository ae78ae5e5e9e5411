// The core::Host of a real agent: the machine's hardware, files and processes.
#pragma once

#include <list>

#include "core/host.hpp"
#include "host/directory.hpp"
#include "host/helper.hpp"
#include "util/cgroup.hpp"

namespace muster::host {

class Machine : public core::Host {
 public:
  Machine(io::Loop &loop, const wire::launch::AgentConfig &config);

  // The scan waits until each task has started or ended, because it reads their CPU bindings.
  void task_started(Rank rank, pid_t process);
  void task_exited(Rank rank) { task_started(rank, 0); }

  bool has_run_out_of_memory(Rank rank) const;
  void kill_processes_if_killed() { directory_.kill_processes_if_left(); }

  void with_facts(const std::function<void(const Facts &)> &done) override;
  std::string make_directory(View name) override { return directory_.make_subdirectory(name); }
  std::string make_shared_directory() override { return shared_directory_.make_itself(); }
  Cleanup add_cleanup(const wire::launch::Removal &removal) override {
    return directory_.add_cleanup(removal);
  }
  pid_t task_process(Rank rank) const override;
  bool is_running(pid_t process) const override;
  bool sees_the_same(pid_t process, const std::string &path) const override;
  void locate(pid_t process, wire::spawn::Application &application) const override;
  void end_aborted(pid_t process) override;

 private:
  void scan_when_ready();
  void scanned(const wire::launch::Topology &topology);

  io::Loop &loop_;
  size_t task_count_;
  std::map<Rank, pid_t> tasks_;
  std::map<Rank, TaskCgroup> cgroups_;
  Directory directory_;
  Directory shared_directory_;
  std::optional<Helper> scan_;
  Facts facts_;
  bool has_facts_ = false;
  std::vector<std::function<void(const Facts &)>> waiters_;
  std::list<Timer> kill_timers_;
};

}  // namespace muster::host
