// What `muster status` prints.
#pragma once

#include "cli/status_search.hpp"

namespace muster::cli {

std::string as_text(const Findings &findings);
// One line.
std::string as_json(const Findings &findings);

}  // namespace muster::cli
