// muster-pmix: hosts OpenPMIx's server library for one node. The agent starts it when the first
// PMIx client connects, and it ends with the agent.
#include <unistd.h>

#include <thread>

#include "pmix/depot.hpp"
#include "pmix/handoff.hpp"
#include "pmix/job.hpp"
#include "pmix/line.hpp"
#include "pmix/lookout.hpp"
#include "pmix/tap.hpp"
#include "pmix/tasks.hpp"
#include "pmix/upcalls.hpp"
#include "process/daemon.hpp"

namespace muster::pmix {
namespace {

// This fails only if the agent is gone, and libpmix must not hear of that: it would hang up on a
// client that it has let in, which then waits for ever.
pmix_status_t connected(const pmix_proc_t *proc, void * /*client*/, pmix_op_cbfunc_t /*callback*/,
                        void * /*context*/) {
  catch_error([&] {
    tap_latest_client(proc->rank);
    host->line.send(wire::pmix::Connected{proc->rank});
  });
  return PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t finalized(const pmix_proc_t *proc, void * /*client*/, pmix_op_cbfunc_t /*callback*/,
                        void * /*context*/) {
  const Error error = catch_error([&] { host->line.send(wire::pmix::Finalized{proc->rank}); });
  return error ? status_of(error) : PMIX_OPERATION_SUCCEEDED;
}

pmix_status_t abort(const pmix_proc_t *proc, void * /*client*/, int status, const char *message,
                    pmix_proc_t * /*victims*/, size_t /*count*/, pmix_op_cbfunc_t callback,
                    void *context) {
  return upcall([&] {
    host->line.send(wire::pmix::Abort{{proc->rank, status, message == nullptr ? "" : message}});
    callback(PMIX_SUCCESS, context);
  });
}

// libpmix removes the files that a client has registered, but only if the host has this upcall.
pmix_status_t job_control(const pmix_proc_t * /*proc*/, const pmix_proc_t * /*targets*/,
                          size_t /*count*/, const pmix_info_t * /*infos*/, size_t /*info_count*/,
                          pmix_info_cbfunc_t /*callback*/, void * /*context*/) {
  return PMIX_ERR_NOT_SUPPORTED;
}

[[noreturn]] void kill_clients_and_exit(pmix_status_t /*status*/, void *tasks) {
  static_cast<Tasks *>(tasks)->kill(host->lookout.clients());
  ::_exit(0);
}

// A client may have been let in a moment before `connected` hears of it. So this is done on
// libpmix's thread, between two of its jobs, unless that thread is held up.
[[noreturn]] void end_with_clients(Tasks &tasks) {
  const pmix_proc_t nobody = proc_of(host->nspace, PMIX_RANK_INVALID);
  PMIx_server_deregister_client(&nobody, kill_clients_and_exit, &tasks);
  std::this_thread::sleep_for(std::chrono::seconds(1));
  kill_clients_and_exit(PMIX_SUCCESS, &tasks);
}

// libpmix is never finalized: that takes time, and it has made no file.
[[noreturn]] void serve(const Host &self, const step::Layout &layout) {
  host = &self;
  Tasks tasks(self.config);
  static pmix_server_module_t module{};
  module.client_connected = connected;
  module.client_finalized = finalized;
  module.abort = abort;
  module.job_control = job_control;
  add_exchange_upcalls(module);
  add_name_upcalls(module);
  const Error error = catch_error([&] {
    const Address address = start_server(module, layout);
    self.line.serve({.on_connection = [&](Fd client) { hand_over(std::move(client), address); },
                     .on_modex = answer_modex,
                     .on_dismiss = [&](uint64_t id) { self.lookout.dismiss(id); }});
  });
  // An agent that hears of the fault has the hub end the step.
  if (error && !catch_error([&] { self.line.send(wire::pmix::AgentFailed{{error.message}}); }))
    ::_exit(1);
  end_with_clients(tasks);
}

}  // namespace
}  // namespace muster::pmix

int main() {
  using namespace muster;
  return process::run_daemon<wire::pmix::Brief>("muster-pmix", [](wire::pmix::Brief config) {
    pmix::Line line{Fd(wire::launch::kControlFd)};
    std::string nspace = wire::pmix::namespace_of(config.step);
    pmix::Lookout lookout(line, config.roster.at(config.node).ranks);
    const step::Layout layout(config.roster, config.size);
    pmix::Depot depot(layout);
    pmix::serve({line, lookout, depot, std::move(config), std::move(nspace)}, layout);
  });
}
