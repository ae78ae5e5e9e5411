// Every bound that muster enforces. doc/limits.md lists them for users.
#pragma once

#include <muster/muster.h>

#include <cstddef>

#include "util/types.hpp"

namespace muster::limits {

inline constexpr size_t kKiB = 1024;
inline constexpr size_t kMiB = 1024 * kKiB;

inline constexpr size_t kRanks = size_t{1} << 24;
inline constexpr size_t kKey = MUSTER_MAX_KEY;
inline constexpr size_t kValue = MUSTER_MAX_VALUE;

// Bytes of live keys and values in one group's store. The same limit applies to everything
// published in a step.
inline constexpr size_t kStore = 1024 * kMiB;
// Bytes of puts that wait for a fence, on one node.
inline constexpr size_t kStaged = 512 * kMiB;
// Bytes that all ranks together contribute to one collective call.
inline constexpr size_t kCollective = 1024 * kMiB;

// One message from a rank, and one message from an agent or the hub.
inline constexpr size_t kRequest = kValue + 64 * kKiB;
inline constexpr size_t kMessage = kCollective + 64 * kKiB;
// One message from a PMIx client, whose commit holds all of its values, in two scopes.
inline constexpr size_t kPmixRequest = 512 * kMiB;

// Paths that a node's ranks have registered for removal.
inline constexpr size_t kCleanups = 16384;
// The spawned processes that run at one time; how many generations they may span; and the size of
// one request, which travels in a variable.
inline constexpr size_t kSpawned = 4096;
inline constexpr uint32_t kSpawnDepth = 16;
inline constexpr size_t kSpawnRequest = 56 * kKiB;

// How many connections, pending waits and groups one rank may have at a time.
inline constexpr size_t kConnections = 512;
inline constexpr size_t kWaits = 1024;
inline constexpr size_t kGroups = 4096;

// Each throws if a key or a value is out of bounds.
void check_key(View key);
void check_value(size_t size);

}  // namespace muster::limits
