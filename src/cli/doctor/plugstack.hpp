// plugstack.conf and what it includes, read as Slurm reads them. The syntax is stricter than
// slurm.conf's: no capitals, quotes or continued lines, and a carriage return is part of a word.
#pragma once

#include <vector>

#include "util/types.hpp"

namespace muster::doctor {

struct Plugstack {
  struct Line {
    // "FILE:NUMBER".
    std::string place;
    bool required = false;
    std::string plugin;
    std::string arguments;
  };

  // A line that was, or may have been, meant to load muster's plugin, but that Slurm misreads.
  struct Misparse {
    std::string finding;
    std::string fix;
  };

  std::vector<std::string> files;
  // The lines that load muster's plugin, in Slurm's order.
  std::vector<Line> lines;
  std::vector<Misparse> misparses;

  // A missing file counts as empty. Throws if a file exists but cannot be read.
  static Plugstack read(const std::string &path);
};

}  // namespace muster::doctor
