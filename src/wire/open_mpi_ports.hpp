// Recognizes Open MPI's MPI_Comm_accept and MPI_Comm_connect among publishes. Names do not reach
// another step, so a connection between two steps would otherwise wait for ten minutes in silence.
//
// Each side publishes "PORT:accept" or "PORT:connect", and then looks up the other. A port starts
// with the name of the rank that opened it, as "JOB.RANK:". The value lists the side's ranks in the
// same form or, for MPI_COMM_WORLD, has a wildcard for the rank. JOB is a number, except in Open
// MPI 5's values, where it is the namespace.
#pragma once

#include "util/error.hpp"

namespace muster::pmix {

inline std::string namespace_of(View step) { return "muster." + std::string(step); }

bool is_port_key(View key);
bool is_connect_key(View key);
// Whether a rank of that step, such as "12.0", may have opened the key's port.
bool is_port_of(View key, View step);

// For a publish: whether it is of a connection whose other side cannot be in this step.
bool needs_another_step(View key, View value, uint32_t step_size);

// `side` is "accept" or "connect".
Error other_step_error(View side);

}  // namespace muster::pmix
