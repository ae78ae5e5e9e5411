// slurm.conf, read as Slurm reads it: names in any case, quotes, comments, escapes, continued lines
// and includes. Validation is left to Slurm.
#pragma once

#include <map>

#include "util/types.hpp"

namespace muster::doctor {

class SlurmConf {
 public:
  // Throws if the file, or a file that it includes, cannot be read.
  explicit SlurmConf(const std::string &path) { read(path, 0); }

  // The last value given for `name`. Empty if it is not set.
  std::string value(View name) const;

 private:
  void read(const std::string &path, unsigned depth);
  void read_pair(View line);
  std::string with_cluster_name(std::string path) const;

  std::map<std::string, std::string> values_;
};

}  // namespace muster::doctor
