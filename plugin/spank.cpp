// spank_muster.so: Slurm's hooks, dispatched to SrunSide or NodeSide. No exception escapes into
// Slurm.
#include <unistd.h>

#include <cstdio>
#include <cstdlib>

#include "plugin/node_side.hpp"
#include "plugin/srun_side.hpp"
#include "util/log.hpp"

namespace {

using namespace muster;
using namespace muster::plugin;

// Never destroyed, because the exit handler needs it after static destructors have run.
template <class Side>
Side &the() {
  static Side *const side = new Side;
  return *side;
}

bool on_node() { return spank_context() == S_CTX_REMOTE; }
bool in_submit_command() {
  return spank_context() == S_CTX_LOCAL || spank_context() == S_CTX_ALLOCATOR;
}

// Slurm ignores the result of an `optional` plugin's hook, so a refusal has to be an exit.
template <class Action>
int or_exit(void (*exit)(int), Action action) {
  if (const Error error = catch_error(action)) {
    log_error(error);
    exit(1);
  }
  return 0;
}

int on_option(int /*value*/, const char *argument, int remote) {
  if (remote != 0) return 0;
  return or_exit(std::exit, [&] { the<SrunSide>().option_given(argument); });
}

// After the hub has ended a step, srun would report only the signal that ended the other tasks.
void on_srun_exit(int /*exit_code*/, void * /*argument*/) {
  log_if_fails("collect the verdict", [&] {
    const std::optional<int> replacement = the<SrunSide>().exiting();
    if (!replacement) return;
    std::fflush(nullptr);
    ::_exit(*replacement);
  });
}

void register_option(spank_t spank) {
  static std::string name = "muster";
  static std::string argument = "NAME=VALUE,...";
  static std::string usage = "Wire up the tasks with muster, as --mpi=muster does. See muster(7).";
  constexpr int kArgumentIsOptional = 2;
  static spank_option option{name.data(), argument.data(), usage.data(), kArgumentIsOptional,
                             0,           on_option};
  spank_option_register(spank, &option);
}

}  // namespace

extern "C" {

// In C++ the SPANK_PLUGIN macro would give these internal linkage.
extern const char plugin_name[] = "muster";
extern const char plugin_type[] = "spank";
extern const unsigned int plugin_version = SLURM_VERSION_NUMBER;
extern const unsigned int spank_plugin_version = 1;

int slurm_spank_init(spank_t spank, int count, char **arguments) {
  // The plugin's own rare errors show under `srun -v`, and in slurmd's log from the level verbose.
  start_log(LogLevel::events, "muster",
            [](const std::string &line) { slurm_verbose("%s", line.c_str()); });
  if (on_node() || in_submit_command())
    log_if_fails("register --muster", [&] { register_option(spank); });
  if (on_node()) log_if_fails("prepare for a container", [&] { NodeSide::load(spank); });
  if (!in_submit_command()) return 0;
  ::on_exit(on_srun_exit, nullptr);
  return or_exit(std::exit, [&] { the<SrunSide>().load({arguments, static_cast<size_t>(count)}); });
}

int slurm_spank_init_post_opt(spank_t spank, int /*count*/, char ** /*arguments*/) {
  if (on_node()) log_if_fails("prepare the step", [&] { the<NodeSide>().prepare(spank); });
  if (!in_submit_command()) return 0;
  return or_exit(std::exit, [] { the<SrunSide>().options_done(); });
}

// srun holds an allocation by now, and releases it only on its own error path, so this hook returns
// an error and does not exit. With an `optional` line srun ignores the error, and the tasks report
// that they cannot reach the hub.
int slurm_spank_local_user_init(spank_t spank, int /*count*/, char ** /*arguments*/) {
  const Error error = catch_error([&] { the<SrunSide>().step_created(spank); });
  if (error) log_error(error);
  return error ? -1 : 0;
}

int slurm_spank_task_post_fork(spank_t /*spank*/, int /*count*/, char ** /*arguments*/) {
  log_if_fails("let the agent start", [] { the<NodeSide>().task_forked(); });
  return 0;
}

int slurm_spank_task_init_privileged(spank_t spank, int /*count*/, char ** /*arguments*/) {
  log_if_fails("prepare the task", [&] { the<NodeSide>().prepare_task(spank); });
  return 0;
}

int slurm_spank_task_init(spank_t spank, int /*count*/, char ** /*arguments*/) {
  return or_exit(::_exit, [&] { the<NodeSide>().start_task(spank); });
}

int slurm_spank_task_exit(spank_t spank, int /*count*/, char ** /*arguments*/) {
  log_if_fails("report a task's exit", [&] { the<NodeSide>().task_exited(spank); });
  return 0;
}

// mpi_muster.so calls this in srun, to turn muster on for the step.
int muster_spank_arm() {
  return or_exit(std::exit, [] { the<SrunSide>().mpi_plugin_chosen(); });
}

// mpi_muster.so calls this in a task on a node that lacks the plugstack.conf line, after loading
// this plugin itself.
void muster_spank_report_missing(char **environment) {
  log_if_fails("report that the plugin is missing", [&] { report_missing_plugin(environment); });
}

}  // extern "C"
