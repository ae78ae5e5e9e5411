#include "launch/user_env.hpp"

#include <netdb.h>

#include "util/settings.hpp"

namespace muster::launch {
namespace {

constexpr View kUserVariables =
    "RANK WORLD_SIZE LOCAL_RANK LOCAL_WORLD_SIZE NODE_RANK GROUP_RANK GROUP_WORLD_SIZE "
    "PADDLE_TRAINER_ID PADDLE_TRAINERS_NUM MASTER_ADDR MASTER_PORT JAX_COORDINATOR_PORT "
    "PET_STANDALONE PET_NNODES PET_MASTER_ADDR PET_RDZV_BACKEND SLURM_NTASKS SLURM_JOB_NAME "
    "grpc_proxy https_proxy http_proxy no_grpc_proxy no_proxy "
    "HOME NCCL_CONF_FILE NCCL_COMM_ID NCCL_SOCKET_FAMILY NCCL_SOCKET_IFNAME";

// Gloo takes the first address of the host's name that it can bind, and failing that, loopback.
std::string gloo_address() {
  addrinfo wanted{};
  wanted.ai_socktype = SOCK_STREAM;
  addrinfo *first = nullptr;
  if (::getaddrinfo(host_name().c_str(), nullptr, &wanted, &first) != 0) first = nullptr;
  const std::unique_ptr<addrinfo, void (*)(addrinfo *)> owner(first, ::freeaddrinfo);
  for (const addrinfo *entry = first; entry != nullptr; entry = entry->ai_next) {
    const Fd socket(::socket(entry->ai_family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (socket && ::bind(socket.get(), entry->ai_addr, entry->ai_addrlen) == 0) {
      return from_socket_address(entry->ai_addr).host;
    }
  }
  return "127.0.0.1";
}

}  // namespace

void add_user_env(wire::launch::AgentConfig &config, const Environment &environment) {
  if (!Settings::from(config.settings).exports_torch()) return;
  for (const View name : split(kUserVariables, " ")) {
    std::string value = environment.get(name).value_or("");
    if (!value.empty()) config.user_env.push_back({std::string(name), std::move(value)});
  }
  const bool crosses_a_network = config.node_count > 1 && !config.on_loopback;
  if (crosses_a_network && environment.get("GLOO_SOCKET_IFNAME").value_or("").empty()) {
    config.gloo_address = gloo_address();
  }
}

}  // namespace muster::launch
