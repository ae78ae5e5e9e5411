#include "plugin/terminator.hpp"

#include <slurm/slurm.h>
#include <unistd.h>

#include <csignal>

#include "plugin/node_states.hpp"
#include "util/error.hpp"
#include "util/log.hpp"

namespace muster::plugin {
namespace {

// A heterogeneous job has an id for each component, and Slurm passes only SIGKILL from one
// component to the others. The components share one series of step numbers.
std::vector<uint32_t> component_jobs(uint32_t job) {
  std::vector<uint32_t> jobs;
  for (char **entry = environ; *entry != nullptr; ++entry) {
    const View text = *entry;
    if (!text.starts_with("SLURM_JOB_ID_PACK_GROUP_")) continue;
    jobs.push_back(parse_number<uint32_t>(text.substr(text.find('=') + 1)).value_or(job));
  }
  return std::count(jobs.begin(), jobs.end(), job) > 0 ? jobs : std::vector{job};
}

// Errors are ignored: the call fails if the step has already ended, or does not run in that
// component.
void kill_job_step(uint32_t job, uint32_t step, uint16_t signal) {
#if SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(25, 11, 0)
  slurm_step_id_t id = step_id(job, step);
  slurm_kill_job_step(&id, signal, 0);
#elif SLURM_VERSION_NUMBER >= SLURM_VERSION_NUM(23, 11, 0)
  slurm_kill_job_step(job, step, signal, 0);
#else
  slurm_kill_job_step(job, step, signal);
#endif
}

}  // namespace

Terminator::Terminator(launch::HubProcess &hub, uint32_t job, uint32_t step, Duration grace)
    : hub_(hub), jobs_(component_jobs(job)), step_(step), grace_(grace) {
  // Block all signals in the new thread, so that it receives none of srun's.
  sigset_t all;
  sigset_t before;
  ::sigfillset(&all);
  ::pthread_sigmask(SIG_SETMASK, &all, &before);
  const Error error = catch_error([this] {
    thread_ = std::thread([this] { log_if_fails("end the step", [this] { run(); }); });
  });
  ::pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (error) throw Exception(error);
}

Terminator::~Terminator() {
  exiting_.set_value();
  log_if_fails("stop the hub", [this] { hub_.shut_down(); });
  thread_.join();
}

void Terminator::run() {
  const auto answer = [this](const auto &request) {
    return ask_slurm(request, jobs_.front(), step_);
  };
  if (!hub_.await_verdict(answer)) return hub_.turn_agents_away();
  if (grace_ > Duration::zero()) {
    signal_step(SIGTERM);
    // A stopped process would not act on SIGTERM.
    signal_step(SIGCONT);
  }
  if (!srun_exits_within(grace_)) signal_step(SIGKILL);
}

bool Terminator::srun_exits_within(Duration time) const {
  return has_exited_.wait_for(time) == std::future_status::ready;
}

void Terminator::signal_step(int signal) const {
  for (const uint32_t job : jobs_) {
    if (!srun_exits_within({})) kill_job_step(job, step_, static_cast<uint16_t>(signal));
  }
}

}  // namespace muster::plugin
