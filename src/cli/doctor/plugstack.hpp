// plugstack.conf and what it includes, read as Slurm reads them. That is more strictly than
// slurm.conf: no capitals, quotes or continued lines, and a carriage return is part of a word.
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

  // A line that was meant to lead to muster, or may have been, but that Slurm takes otherwise.
  struct Slip {
    std::string finding;
    std::string remedy;
  };

  std::vector<std::string> files;
  // Those that load muster's plugin, in Slurm's order.
  std::vector<Line> lines;
  std::vector<Slip> slips;

  // A missing file is an empty one. Throws if one is there but cannot be read.
  static Plugstack read(const std::string &path);
};

}  // namespace muster::doctor
