#include "cli/doctor/files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "util/error.hpp"
#include "util/fd.hpp"

namespace muster::doctor {
namespace {

// Returns all zeros if `path` does not exist.
struct stat status_of(const std::string &path) {
  struct stat status {};
  ::stat(path.c_str(), &status);
  return status;
}

}  // namespace

bool exists(const std::string &path) {
  return ::access(path.c_str(), F_OK) == 0 || errno == EACCES;
}

Bytes read_file(const std::string &path) {
  const Fd file =
      Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), "read " + path);
  if (!S_ISREG(status_of(path).st_mode) && path != "/dev/null") {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a file", path);
  }
  return read_all(file.get());
}

std::vector<View> lines_of(View text) {
  std::vector<View> lines;
  while (!text.empty()) {
    lines.push_back(text.substr(0, text.find('\n')));
    text.remove_prefix(std::min(lines.back().size() + 1, text.size()));
  }
  return lines;
}

std::string relative_to(const std::string &file, View path) {
  return (path.starts_with('/') ? "" : file.substr(0, file.rfind('/') + 1)) + std::string(path);
}

std::optional<std::string> closed_to_others(const std::string &path) {
  for (size_t end = path.find('/', 1); end != View::npos; end = path.find('/', end + 1)) {
    if ((status_of(path.substr(0, end)).st_mode & S_IXOTH) == 0) return path.substr(0, end);
  }
  if ((status_of(path).st_mode & S_IROTH) == 0) return path;
  return std::nullopt;
}

int64_t changed_at(const std::string &path) { return status_of(path).st_ctime; }

}  // namespace muster::doctor
