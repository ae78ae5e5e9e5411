#include "plugin/node_states.hpp"

#include <slurm/slurm_errno.h>
#include <unistd.h>

#include "util/text.hpp"

namespace muster::plugin {
namespace {

std::vector<std::string> find_down(const std::vector<std::string> &hosts) {
  std::vector<std::string> down;
  node_info_msg_t *nodes = nullptr;
  if (slurm_load_node(0, &nodes, SHOW_ALL) != 0) return down;
  for (const node_info_t &node : std::span(nodes->node_array, nodes->record_count)) {
    if (node.name != nullptr && (node.node_state & NODE_STATE_BASE) == NODE_STATE_DOWN &&
        std::count(hosts.begin(), hosts.end(), node.name) > 0) {
      down.emplace_back(node.name);
    }
  }
  slurm_free_node_info_msg(nodes);
  return down;
}

bool uses_another_plugin() {
  for (char **entry = environ; *entry != nullptr; ++entry) {
    const View text = *entry;
    if (text.starts_with("PYXIS_") || (text.starts_with("_SLURM_SPANK_OPTION_") &&
                                       !text.starts_with("_SLURM_SPANK_OPTION_muster_"))) {
      return true;
    }
  }
  return false;
}

// Calls `visit` for each of the hosts that answers. Returns Slurm's error code.
int ask_hosts(const std::vector<std::string> &hosts, slurm_step_id_t step,
              const std::function<void(const job_step_stat_t &)> &visit) {
  job_step_stat_response_msg_t *response = nullptr;
  const int code = slurm_job_step_stat(&step, join(hosts, ",").data(), NO_VAL16, &response);
  if (response == nullptr) return code;
  if (response->stats_list != nullptr) {
    auto *const nodes = slurm_list_iterator_create(response->stats_list);
    while (const auto *node = static_cast<job_step_stat_t *>(slurm_list_next(nodes))) visit(*node);
    slurm_list_iterator_destroy(nodes);
  }
  slurm_job_step_stat_response_msg_free(response);
  return code;
}

// Slurm counts tasks only if it gathers accounting data. Its list of processes can also have those
// that a plugin runs before the tasks exist, as pyxis does to download an image.
std::vector<std::string> find_running(const std::vector<std::string> &hosts, slurm_step_id_t step) {
  std::vector<std::string> running;
  ask_hosts(hosts, step, [&](const job_step_stat_t &node) {
    if (node.num_tasks > 0 || (node.step_pids->pid_cnt > 0 && !uses_another_plugin()))
      running.emplace_back(node.step_pids->node_name);
  });
  return running;
}

// Whether the host's slurmd says that the step has ended there, or lacks that process.
bool has_lost(const std::string &host, slurm_step_id_t step, pid_t agent) {
  bool is_missing = false;
  const int code = ask_hosts({host}, step, [&](const job_step_stat_t &node) {
    const std::span processes(node.step_pids->pid, node.step_pids->pid_cnt);
    is_missing = std::count(processes.begin(), processes.end(), agent) == 0;
  });
  return is_missing || code == ESLURM_INVALID_JOB_ID;
}

}  // namespace

std::vector<std::string> ask_slurm(const wire::launch::HubRequest &request, uint32_t job,
                                   uint32_t step) {
  using enum wire::launch::Question;
  if (request.question == is_down) return find_down(request.hosts);
  if (request.question == runs_tasks) return find_running(request.hosts, step_id(job, step));
  if (has_lost(request.hosts.at(0), step_id(job, step), request.agent)) return request.hosts;
  return {};
}

}  // namespace muster::plugin
