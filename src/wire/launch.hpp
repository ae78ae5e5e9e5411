// Between a launcher (the plugin, or `muster run`) and the hub and agents that it starts.
//
// Each finds three descriptors open. Its configuration comes in a file in memory, so that the
// secret is in no argument list and no environment.
#pragma once

#include "util/tcp.hpp"
#include "wire/spawn.hpp"

namespace muster::wire::launch {

// An upgrade can replace the programs while a queued srun still has the old plugin loaded.
inline constexpr Versions kVersions{1, 1};

inline constexpr int kConfigFd = 3;
inline constexpr int kListenerFd = 4;
inline constexpr int kControlFd = 5;
// An agent may have a fourth: see launch/exit_events.hpp.
inline constexpr int kExitEventsFd = 6;

inline constexpr size_t kSecretSize = 32;

struct HubConfig {
  Versions versions = kVersions;
  Bytes secret;
  std::string settings;
  // Whether the hub's parent is srun.
  bool under_srun = false;
  // The step's nodes, for naming those that send no agent.
  std::vector<std::string> hosts{};
  // The user did not ask for muster: it is the site's MpiDefault.
  bool by_default = false;
  // Whether the launcher answers a question about nodes.
  bool knows_node_states = false;
  // Under --muster, a node that lacks the plugin runs its tasks all the same.
  bool may_lack_plugin = false;
  // Absolute paths.
  std::vector<std::string> report_files{};
  std::optional<spawn::Origin> origin{};
  // In a heterogeneous step, that of one component.
  uint32_t node_count = 0;

  static auto fields(auto &m) {
    return std::tie(m.versions, m.secret, m.settings, m.under_srun, m.hosts, m.by_default,
                    m.knows_node_states, m.may_lack_plugin, m.report_files, m.origin, m.node_count);
  }
};

enum class Question : uint8_t { is_down, runs_tasks, has_lost_agent };

// From the hub. With no hosts: the step must end, with this exit code. Otherwise it asks a question
// about each, and the launcher answers with the names of those for which the answer is yes.
struct HubRequest {
  int32_t exit_code = 0;
  std::vector<std::string> hosts{};
  Question question = Question::is_down;
  // For has_lost_agent, which is about one host.
  int32_t agent = 0;

  static auto fields(auto &m) { return std::tie(m.exit_code, m.hosts, m.question, m.agent); }
};

// What an agent is started with, as Slurm gave it. Its AgentConfig follows on stdin, once the
// node's first task has come through the other plugins' hooks. `muster run` leaves this empty.
struct AgentStart {
  Versions versions = kVersions;
  std::string rendezvous{};
  std::string hub_host{};
  std::string host{};

  static auto fields(auto &m) { return std::tie(m.versions, m.rendezvous, m.hub_host, m.host); }
};

// A variable that the user has set.
struct UserVariable {
  std::string name;
  std::string value;

  static auto fields(auto &m) { return std::tie(m.name, m.value); }
};

// What the tasks' command, and the shell scripts that it runs, show about them.
enum Trait : uint32_t {
  // They only start another launcher's ranks, or are a shell for the user to type into.
  kNotRanks = 1 << 0,
  // The step's only task runs another launcher, among other commands.
  kMayRunLauncher = 1 << 1,
  // The step's only task is a shell with a command, under --pty.
  kShellOnTerminal = 1 << 2,
  kRunsTorchrun = 1 << 3,
  // Every torchrun has --standalone or --nnodes=1.
  kTorchrunAlone = 1 << 4,
  kMentionsStandalone = 1 << 5,
  kMentionsMasterAddr = 1 << 6,
  kMentionsProxy = 1 << 7,
  kMentionsLightning = 1 << 8,
  kCallsPmi2GetRank = 1 << 9,
  // The step's only task is a shell for the user to type into.
  kOnlyAnInteractiveShell = 1 << 10,
  // They choose a rendezvous for torchrun, or read PET_NNODES themselves.
  kNeedsExactNodeCount = 1 << 11,
  // They run a program in a network namespace of its own, where no port of the agent's is.
  kLeavesNetwork = 1 << 12,
  // A Python script starts a PyTorch store at an address of its own choice.
  kStartsOwnStore = 1 << 13,
  // Not from the command: Slurm's signals reach the tasks, and none of their children.
  kChildrenGetNoSignals = 1 << 14,
  // Nor this: Slurm's signals miss a process whose parent has ended.
  kOrphansGetNoSignals = 1 << 15,
};

struct AgentConfig {
  Versions versions = kVersions;
  Bytes secret;
  std::string settings;
  Address hub;
  std::string socket_name;
  std::string step;
  NodeId node = 0;
  uint32_t node_count = 0;
  uint32_t size = 0;
  NodeEntry entry;
  // Whether all nodes are one machine, and meet on loopback.
  bool on_loopback = false;
  // Those that bear on what the agent exports.
  std::vector<UserVariable> user_env{};
  // Where Gloo would listen, unless that is of no concern.
  std::string gloo_address{};
  uint32_t traits = 0;
  spawn::Allocation allocation{};
  std::optional<spawn::Origin> origin{};

  std::string world_name() const { return origin ? origin->world_name() : step; }

  // Any of them.
  bool has(uint32_t some_traits) const { return (traits & some_traits) != 0; }

  std::optional<std::string> user_value(View name) const {
    for (const UserVariable &user_value : user_env) {
      if (user_value.name == name) return user_value.value;
    }
    return std::nullopt;
  }

  static auto fields(auto &m) {
    return std::tie(m.versions, m.secret, m.settings, m.hub, m.socket_name, m.step, m.node,
                    m.node_count, m.size, m.entry, m.on_loopback, m.user_env, m.gloo_address,
                    m.traits, m.allocation, m.origin);
  }
};

// To an agent. `task` counts the node's tasks in rank order; `status` is as from wait(2).
// The agent's only replies are single bytes, which mean "still flushing" and are never parsed.
struct TaskExit {
  uint32_t task = 0;
  int32_t status = 0;

  static auto fields(auto &m) { return std::tie(m.task, m.status); }
};

// For muster-topology, which writes a Topology to its control socket and exits.
struct TopologyConfig {
  Versions versions = kVersions;
  // Lists of CPUs, such as "0-3,8".
  std::vector<std::string> bindings{};

  static auto fields(auto &m) { return std::tie(m.versions, m.bindings); }
};

struct Topology {
  std::string xml;
  // One for each binding.
  std::vector<std::string> localities;

  static auto fields(auto &m) { return std::tie(m.xml, m.localities); }
};

// The step's private directory on a node. The agent makes it when a rank first needs it.
inline std::string step_directory(View socket_name) { return "/tmp/" + std::string(socket_name); }
// Its directory in shared memory.
inline std::string shared_directory(View socket_name) {
  return "/dev/shm/" + std::string(socket_name);
}

// For muster-cleanup, which removes what a killed agent has left.
struct CleanupConfig {
  Versions versions = kVersions;
  std::string directory{};

  static auto fields(auto &m) { return std::tie(m.versions, m.directory); }
};

// A path to remove when a rank ends. The agent records it in the step's directory.
struct Removal {
  static constexpr uint32_t kWholeTree = UINT32_MAX;

  std::string path;
  // How many levels below the path are removed too.
  uint32_t depth = 0;
  bool keeps_top = false;

  static auto fields(auto &m) { return std::tie(m.path, m.depth, m.keeps_top); }
};

}  // namespace muster::wire::launch
