// Reads a spawn command of PMI-1 or PMI-2, whose fields differ only in name.
#pragma once

#include "wire/pmi_text.hpp"
#include "wire/spawn.hpp"

namespace muster::pmi {

// Adds the command's programs and keys to `order`.
void read_spawn(const Command &command, wire::spawn::Order &order);

}  // namespace muster::pmi
