#include "cli/doctor/container.hpp"

#include <cstdlib>

#include "process/subprocess.hpp"
#include "util/error.hpp"

namespace muster::doctor {

EmptyImage::EmptyImage(const std::string &program) {
  namespace fs = std::filesystem;
  const char *home = std::getenv("HOME");
  std::string folder = str_format("{}/.muster-doctor-XXXXXX", home == nullptr ? "" : home);
  if (::mkdtemp(folder.data()) == nullptr) fail_system("make " + folder);
  folder_ = folder;
  const fs::path root = folder_ / "root";
  for (const View name : split("etc proc sys dev tmp run var/tmp", " "))
    fs::create_directories(root / name);
  for (const char *name : {"etc/passwd", "etc/group"})
    fs::copy_file(fs::path("/") / name, root / name);
  mounts_ = str_format("{0}:{0}", program);
  for (const View name : split("usr bin sbin lib lib64", " ")) {
    const fs::path own = fs::path("/") / name;
    if (fs::is_symlink(own)) {
      fs::copy_symlink(own, root / name);
    } else if (fs::exists(own)) {
      fs::create_directory(root / name);
      mounts_ = str_format("{0}:{0},{1}", own.string(), mounts_);
    }
  }
}

EmptyImage::~EmptyImage() {
  std::error_code ignored;
  std::filesystem::remove_all(folder_, ignored);
}

std::vector<std::string> EmptyImage::pyxis_options() const {
  const std::string file = folder_ / "image.sqsh";
  const process::Outcome outcome = process::run_command({"mksquashfs", folder_ / "root", file});
  if (!outcome.succeeded())
    fail(MUSTER_ERR_SYSTEM, "mksquashfs fails: {}", outcome.error_summary());
  return {"--container-image=" + file, "--container-mounts=" + mounts_};
}

std::vector<std::string> EmptyImage::apptainer_command(const std::string &apptainer) const {
  return {apptainer, "--silent", "exec", "--bind", mounts_, folder_ / "root"};
}

}  // namespace muster::doctor
