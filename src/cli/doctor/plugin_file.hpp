// Inspects a plugin's file. The file is parsed and not loaded, because it needs Slurm's symbols.
#pragma once

#include <optional>

#include "util/types.hpp"

namespace muster::doctor {

// Slurm's SLURM_VERSION_NUMBER: a byte each for 22, 05 and 8.
struct Release {
  uint32_t number = 0;

  // Parses the first word of `text` that looks like "22.05.8" or "26.05.0-0rc1".
  static std::optional<Release> find_in(View text);

  Release major() const { return {number & ~0xffU}; }
  std::string text() const;
  bool operator==(const Release &) const = default;
};

struct PluginFile {
  Release built_for;
  // For the SPANK plugin: whether it starts the daemons that came with this command.
  bool uses_our_daemons = false;

  // Throws if the file cannot be read, or is not a Slurm plugin.
  static PluginFile read(const std::string &path);
};

}  // namespace muster::doctor
