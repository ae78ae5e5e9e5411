// Spawned processes. Each spawn starts a step of its own, which is a new world. The step that the
// user started is world 0, and it and all that descend from it are a family.
#pragma once

#include "wire/records.hpp"

namespace muster::wire::spawn {

using WorldId = uint32_t;

// Gives a spawned step's srun, agents and tasks its Origin, in hexadecimal.
inline constexpr const char *kOriginVariable = "SLURM_MUSTER_SPAWN";

struct Application {
  std::string program{};
  // The first is the program's name.
  std::vector<std::string> arguments{};
  uint32_t count = 0;
  std::string directory{};
  // Each is NAME=VALUE.
  std::vector<std::string> variables{};
  // "n1,n2", or empty.
  std::string hosts{};
  // More folders to look for the program in.
  std::string path{};

  static auto fields(auto &m) {
    return std::tie(m.program, m.arguments, m.count, m.directory, m.variables, m.hosts, m.path);
  }
};

struct KeyValue {
  std::string key;
  std::string value;

  static auto fields(auto &m) { return std::tie(m.key, m.value); }
};

// What a rank asks for.
struct Order {
  std::vector<Application> applications{};
  // PMI keys that the new world has from its start.
  std::vector<KeyValue> keys{};

  uint64_t size() const;
  // The number of the application that the rank runs.
  uint32_t application_of(Rank rank) const;
  // Whether an MPI library waits for the new processes to connect.
  bool is_from_mpi() const;

  static auto fields(auto &m) { return std::tie(m.applications, m.keys); }
};

// A job's nodes and their CPUs, as Slurm writes them: "n[1-3]" and "4(x2),2".
struct Allocation {
  std::string nodes{};
  std::string cpus{};
  // Whether the cluster can bind tasks to CPUs. If not, srun complains of --cpu-bind.
  bool can_bind = false;

  static auto fields(auto &m) { return std::tie(m.nodes, m.cpus, m.can_bind); }
};

// How a spawned step came to be.
struct Origin {
  WorldId world = 0;
  std::string first_step{};
  // Where the hub of world 0 listens for the other hubs.
  std::string socket_name{};
  // "rank 0 on n1 of step 7.0".
  std::string parent{};
  std::string settings{};
  Allocation allocation{};
  Order order{};

  // The same on every node of a family: "7.0" for world 0, and "7.0@2" for world 2.
  std::string world_name() const;

  // Nothing for no text. Throws if it is malformed.
  static std::optional<Origin> parse(const std::optional<std::string> &text);
  static auto fields(auto &m) {
    return std::tie(m.world, m.first_step, m.socket_name, m.parent, m.settings, m.allocation,
                    m.order);
  }
};

// The value of the RPC `spawn`. The response is a WorldId.
struct Request {
  // As in Origin.
  std::string parent{};
  std::string host{};
  Allocation allocation{};
  Order order{};

  static auto fields(auto &m) { return std::tie(m.parent, m.host, m.allocation, m.order); }
};

// The key of the RPC `world_barrier`, which each member calls. A world with no ranks takes part
// whole.
struct Barrier {
  struct Members {
    WorldId world = 0;
    RankSet ranks{};

    static auto fields(auto &m) { return std::tie(m.world, m.ranks); }
  };

  Operation operation = Operation::connect;
  std::vector<Members> members{};

  static auto fields(auto &m) { return std::tie(m.operation, m.members); }
};

}  // namespace muster::wire::spawn
