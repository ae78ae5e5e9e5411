// `muster run`: the same hub and agents as under Slurm, on loopback, with this process as srun.
#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <thread>

#include "cli/commands.hpp"
#include "cli/exec.hpp"
#include "launch/agent_process.hpp"
#include "launch/hub_process.hpp"
#include "launch/report_files.hpp"
#include "launch/traits.hpp"
#include "launch/user_env.hpp"
#include "process/spawn.hpp"
#include "util/log.hpp"
#include "util/settings.hpp"
#include "util/wait_status.hpp"

namespace muster::cli {
namespace {

constexpr const char *kLoopback = "127.0.0.1";
constexpr std::array kSignals{SIGCHLD, SIGHUP,  SIGINT,  SIGQUIT, SIGTERM,
                              SIGUSR1, SIGUSR2, SIGTSTP, SIGCONT, SIGWINCH};

// As srun lays them out: the first nodes take what does not divide evenly.
RankSet ranks_on(NodeId node, const RunOptions &options) {
  const uint32_t each = options.ranks / options.nodes;
  const uint32_t extra = options.ranks % options.nodes;
  RankSet ranks;
  for (uint32_t task = 0; task < each + (node < extra ? 1 : 0); ++task) {
    ranks.add(options.cyclic ? task * options.nodes + node
                             : node * each + std::min(node, extra) + task);
  }
  return ranks;
}

wire::local::Variables open_mpi_defaults(const RunOptions &options) {
  constexpr auto kDefault = wire::local::Variable::Action::set_if_absent;
  // Open MPI 4 ignores a PMIx server, and runs worlds of one, under a launcher that it does not
  // know.
  wire::local::Variables variables{{kDefault, "OMPI_MCA_schizo", "^orte,slurm"}};
  if (options.nodes > 1) {
    // It names shared memory by host and local rank, which nodes on one machine have in common.
    variables.push_back({kDefault, "OMPI_MCA_btl", "self,tcp"});
    variables.push_back({kDefault, "OMPI_MCA_btl_tcp_if_include", "lo"});
  }
  return variables;
}

std::optional<wire::spawn::Origin> spawned_by(const launch::Environment &environment) {
  return wire::spawn::Origin::parse(environment.get(wire::spawn::kOriginVariable));
}

class LocalStep : NonCopyable {
 public:
  LocalStep(const RunOptions &options, const Settings &settings);
  ~LocalStep();

  int run();

 private:
  struct Task {
    NodeId node;
    uint32_t index;
    // It is reaped last, which keeps the id of its process group safe to signal.
    bool has_ended = false;
  };

  void start_node(NodeId node);
  [[noreturn]] void become_task(const std::string &socket_name, Rank rank);
  bool supervise(int other, std::optional<Duration> timeout);
  void handle_signal();
  void forward(int signal);
  void collect_exits();
  void signal_tasks(int signal) const;

  const RunOptions &options_;
  const Settings &settings_;
  const pid_t self_ = ::getpid();
  launch::OwnEnvironment environment_;
  const std::optional<wire::spawn::Origin> origin_ = spawned_by(environment_);
  sigset_t callers_mask_{};
  Fd signals_;
  launch::HubProcess hub_{kLoopback, {}};
  // Stands in for a hub that has died, until hub_.stop().
  std::jthread answering_;
  std::vector<launch::AgentProcess> agents_;
  std::vector<pid_t> agent_pids_;
  std::map<pid_t, Task> tasks_;
  size_t living_ = 0;
  bool is_terminating_ = false;
  int worst_exit_code_ = 0;
};

LocalStep::LocalStep(const RunOptions &options, const Settings &settings)
    : options_(options), settings_(settings) {
  sigset_t wanted;
  ::sigemptyset(&wanted);
  for (const int signal : kSignals) ::sigaddset(&wanted, signal);
  std::signal(SIGCHLD, SIG_DFL);
  ::sigprocmask(SIG_BLOCK, &wanted, &callers_mask_);
  signals_ = Fd::checked(::signalfd(-1, &wanted, SFD_CLOEXEC), "watch for signals");
}

LocalStep::~LocalStep() {
  signal_tasks(SIGKILL);
  for (const auto &[pid, task] : tasks_) process::reap(pid);
  log_if_fails("stop the hub", [&] { hub_.stop(); });
  // An agent leaves when its control socket closes, even one that someone had stopped. No other
  // gets SIGCONT, which would cancel the stop that a debugger or a leak checker is waiting for.
  for (launch::AgentProcess &agent : agents_) agent.close_control_socket();
  for (const pid_t agent : agent_pids_) {
    int status = 0;
    while (::waitpid(agent, &status, WUNTRACED) > 0 && WIFSTOPPED(status)) ::kill(agent, SIGCONT);
  }
  for (const launch::AgentProcess &agent : agents_) agent.clean_up();
}

int LocalStep::run() {
  launch::forget_outer_step(environment_);
  launch::ReportFiles reports;
  reports.take_from(environment_);
  hub_.start({.secret = {},
              .settings = settings_.text(),
              .report_files = reports.paths(settings_, "run", std::to_string(self_)),
              .origin = origin_,
              .node_count = options_.nodes});
  for (NodeId node = 0; node < options_.nodes; ++node) start_node(node);

  bool all_ended = supervise(hub_.control(), std::nullopt);
  if (!all_ended && !hub_.await_verdict()) {
    answering_ = std::jthread([this] { hub_.turn_agents_away(); });
    all_ended = supervise(-1, std::nullopt);
  }
  if (!all_ended && settings_.grace > Duration::zero()) {
    forward(SIGTERM);
    signal_tasks(SIGCONT);
    all_ended = supervise(-1, settings_.grace);
  }
  if (all_ended) {
    for (launch::AgentProcess &agent : agents_) agent.await_end();
  }
  // Before the agents go, or the tasks would each report that.
  signal_tasks(SIGKILL);
  const auto [verdict, trouble] = hub_.stop();
  if (!trouble.empty()) print_message(trouble);
  return verdict.value_or(worst_exit_code_);
}

// Handles signals until all tasks have ended, and then returns true; or until `other` is readable,
// or the time is up.
bool LocalStep::supervise(int other, std::optional<Duration> timeout) {
  const Time start = Clock::now();
  std::array<pollfd, 2> watched{{{signals_.get(), POLLIN, 0}, {other, POLLIN, 0}}};
  while (living_ > 0 && watched[1].revents == 0) {
    int milliseconds = -1;
    if (timeout) {
      const auto left = std::chrono::ceil<Duration>(start + *timeout - Clock::now());
      if (left <= Duration::zero()) break;
      milliseconds = static_cast<int>(std::min<int64_t>(left.count(), INT32_MAX));
    }
    if (::poll(watched.data(), watched.size(), milliseconds) < 0 && errno != EINTR) {
      fail_system("poll");
    }
    if (watched[0].revents != 0) handle_signal();
  }
  return living_ == 0;
}

void LocalStep::start_node(NodeId node) {
  launch::AgentProcess &agent = agents_.emplace_back();
  const std::string host =
      options_.nodes == 1 ? host_name() : str_format("{}-{}", host_name(), node);
  const RankSet ranks = ranks_on(node, options_);
  wire::launch::AgentConfig config{.secret = hub_.secret(),
                                   .settings = settings_.text(),
                                   .hub = {kLoopback, hub_.port()},
                                   .socket_name = {},
                                   .step = str_format("run.{}", self_),
                                   .node = node,
                                   .node_count = options_.nodes,
                                   .size = options_.ranks,
                                   .entry = {host, ranks, 0, options_.ranks},
                                   .on_loopback = true};
  config.traits = launch::traits_of({options_.command, options_.ranks == 1}, environment_);
  config.allocation = {host_name(), std::to_string(::sysconf(_SC_NPROCESSORS_ONLN))};
  config.origin = origin_;
  launch::add_user_env(config, environment_);
  agent.listen();
  agent_pids_.push_back(agent.start({}));
  agent.configure(std::move(config));
  agent.close_agent_sockets();
  uint32_t index = 0;
  for (const Rank rank : ranks.list()) {
    const pid_t pid = ::fork();
    if (pid < 0) fail_system("start a task");
    if (pid == 0) become_task(agent.socket_name(), rank);
    tasks_[pid] = {node, index++};
    ++living_;
  }
}

// In a session of its own, a task and its children get each signal once, from here, and rank 0 can
// still read the terminal.
void LocalStep::become_task(const std::string &socket_name, Rank rank) {
  const Error error = catch_error([&] {
    ::setsid();
    if (::prctl(PR_SET_PDEATHSIG, SIGKILL) != 0 || ::getppid() != self_) ::_exit(1);
    if (rank != 0) ::dup2(Fd(::open("/dev/null", O_RDONLY)).get(), STDIN_FILENO);
    launch::set_up_task({socket_name, rank}, environment_, open_mpi_defaults(options_));
    agents_.back().allow_tracing();
    ::sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
    exec(options_.command);
  });
  print_message(error.message);
  ::_exit(1);
}

void LocalStep::handle_signal() {
  signalfd_siginfo info{};
  if (::read(signals_.get(), &info, sizeof info) != sizeof info) return;
  const auto signal = static_cast<int>(info.ssi_signo);
  if (signal == SIGCHLD) return collect_exits();
  forward(signal);
  if (signal == SIGTSTP) ::raise(SIGSTOP);
}

void LocalStep::forward(int signal) {
  is_terminating_ = is_terminating_ || signal == SIGTERM;
  // As under Slurm. The agents block it, but it tells them why the tasks end.
  for (const pid_t agent : agent_pids_) ::kill(agent, signal);
  // SIGTSTP does nothing to a process with no terminal.
  signal_tasks(signal == SIGTSTP ? SIGSTOP : signal);
}

// By pid, because the hub and the agents are children too.
void LocalStep::collect_exits() {
  for (auto &[pid, task] : tasks_) {
    siginfo_t ended{};
    if (task.has_ended || ::waitid(P_PID, pid, &ended, WEXITED | WNOHANG | WNOWAIT) != 0 ||
        ended.si_pid == 0) {
      continue;
    }
    // What a task leaves running ends with it, unless that may be handling SIGTERM.
    if (!is_terminating_) ::kill(-pid, SIGKILL);
    task.has_ended = true;
    --living_;
    const int status =
        ended.si_code == CLD_EXITED ? W_EXITCODE(ended.si_status, 0) : ended.si_status;
    worst_exit_code_ = std::max(worst_exit_code_, exit_code_of(status));
    agents_[task.node].task_exited(task.index, status);
  }
}

void LocalStep::signal_tasks(int signal) const {
  for (const auto &[pid, task] : tasks_) {
    // A task that has only just been forked has no group of its own yet.
    if (::kill(-pid, signal) != 0) ::kill(pid, signal);
  }
}

}  // namespace

int run(const RunOptions &options) {
  if (options.nodes > options.ranks) {
    fail(MUSTER_ERR_ARGUMENT, "--nodes {} needs at least as many ranks, but -n is {}",
         options.nodes, options.ranks);
  }
  Settings settings;
  settings.apply_pmi_fanout();
  settings.apply_muster_options();
  for (const std::string &pairs : options.settings) settings.apply(pairs, "--muster");
  if (const auto origin = spawned_by(launch::OwnEnvironment()))
    settings = Settings::from(origin->settings);
  settings.check_port_count();
  launch::ReportFiles::check(settings);
  if (const int exit_code = check_program(options.command.at(0))) return exit_code;
  return LocalStep(options, settings).run();
}

}  // namespace muster::cli
