// What `muster status` prints.
#pragma once

#include "cli/status_search.hpp"

namespace muster::cli {

// "step 7.0: 8 ranks on 4 nodes".
std::string heading_of(const wire::status::Step &step);

std::string as_text(const Findings &findings);
// Returns a single line of JSON.
std::string as_json(const Findings &findings);

}  // namespace muster::cli
