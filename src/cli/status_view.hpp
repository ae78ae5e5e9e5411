// What `muster status` prints.
#pragma once

#include "cli/status_search.hpp"

namespace muster::cli {

std::string as_text(const Findings &findings);
// Returns a single line of JSON.
std::string as_json(const Findings &findings);

}  // namespace muster::cli
