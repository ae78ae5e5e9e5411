// An image for trying a container runtime. It has only mount points, for the host's own programs.
#pragma once

#include <filesystem>
#include <vector>

#include "util/types.hpp"

namespace muster::doctor {

// It is made under the user's home directory, which the nodes probably share.
class EmptyImage : NonCopyable {
 public:
  explicit EmptyImage(const std::string &program);
  ~EmptyImage();

  // srun's options for pyxis. Throws without mksquashfs.
  std::vector<std::string> pyxis_options() const;
  // What goes before the program.
  std::vector<std::string> apptainer_command(const std::string &apptainer) const;

 private:
  std::filesystem::path folder_;
  // As SOURCE:TARGET,...
  std::string mounts_;
};

}  // namespace muster::doctor
