// What the nodes' PMIx servers send each other, and the names by which clients find them.
#pragma once

#include "proto/pmix/codec.hpp"
#include "wire/open_mpi_ports.hpp"
#include "wire/records.hpp"

namespace muster::pmix {

// The server's own PMIx identity, which clients find in its address.
inline constexpr View kServerNamespace = "muster-server";

// One of a rank's committed values. A rank's part of a fence is a sequence of these, and so is the
// response to a GetRequest.
struct Record {
  View key;
  Encoding encoding = Encoding::compact;
  View value;
  // Grows with each change that the rank makes, so that an older value never replaces a newer one.
  uint64_t serial = 0;
  // Whether the same program had committed another value for the key.
  bool is_rewrite = false;
  // Whether any program of the rank had.
  bool replaces_a_value = false;

  static auto fields(auto &m) {
    return std::tie(m.key, m.encoding, m.value, m.serial, m.is_rewrite, m.replaces_a_value);
  }
};

// The key of the RPC pmix_get, which goes to the node of `rank`.
struct GetRequest {
  Rank rank = 0;
  View key;
  // With 0, the response comes once the rank has committed anything.
  uint64_t timeout_ms = 0;

  static auto fields(auto &m) { return std::tie(m.rank, m.key, m.timeout_ms); }
};

// The key of the RPC cancel_round, which goes to the root of the group's tree. The response is a
// bool: false if the round had completed.
struct CancelRequest {
  GroupId group = kWorld;
  uint64_t round = 0;

  static auto fields(auto &m) { return std::tie(m.group, m.round); }
};

// An event that a client has raised. It goes to the hub, and from there to every node.
struct Event {
  static constexpr uint8_t kType = 30;

  int32_t code = 0;
  Rank source = 0;
  Encoding encoding = Encoding::compact;
  // A list of Infos.
  Bytes infos{};

  static auto fields(auto &m) { return std::tie(m.code, m.source, m.encoding, m.infos); }
};

// Under on-failure=continue: these ranks' programs have ended without finalizing. It takes the same
// route as an Event.
struct RanksLost {
  static constexpr uint8_t kType = 31;

  RankSet ranks;

  static auto fields(auto &m) { return std::tie(m.ranks); }
};

}  // namespace muster::pmix
