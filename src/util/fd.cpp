#include "util/fd.hpp"

#include <dirent.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "util/error.hpp"

namespace muster {

Fd::~Fd() {
  if (fd_ >= 0) ::close(fd_);
}

Fd Fd::checked(int result, View action) {
  if (result < 0) fail_system(action);
  return Fd(result);
}

Mapping::Mapping(const Fd &file, Access access) {
  struct stat status {};
  if (::fstat(file.get(), &status) != 0) fail_system("measure shared memory");
  const int protection = access == Access::write ? PROT_READ | PROT_WRITE : PROT_READ;
  const auto size = static_cast<size_t>(status.st_size);
  void *data = ::mmap(nullptr, size, protection, MAP_SHARED, file.get(), 0);
  if (data == MAP_FAILED) fail_system("map shared memory");
  data_ = static_cast<char *>(data);
  size_ = size;
}

Mapping::~Mapping() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

size_t largest_file() {
  rlimit limit{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_FSIZE, &limit);
  return limit.rlim_cur;
}

Fd memory_file(const char *label, size_t size) {
  // ftruncate() would raise SIGXFSZ.
  if (size > largest_file()) {
    fail(MUSTER_ERR_LIMIT, "cannot make {} bytes of shared memory: `ulimit -f` allows only {}",
         size, largest_file());
  }
  Fd file =
      Fd::checked(::memfd_create(label, MFD_CLOEXEC | MFD_ALLOW_SEALING), "make shared memory");
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0 ||
      ::fchmod(file.get(), S_IRUSR | S_IWUSR) != 0 ||
      ::fcntl(file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0) {
    fail_system("size shared memory");
  }
  return file;
}

Fd duplicate(int fd) {
  return Fd::checked(::fcntl(fd, F_DUPFD_CLOEXEC, 3), "duplicate a descriptor");
}

void set_blocking(int fd, bool blocking) {
  const int flags = ::fcntl(fd, F_GETFL);
  if (flags < 0 || ::fcntl(fd, F_SETFL, blocking ? flags & ~O_NONBLOCK : flags | O_NONBLOCK) != 0) {
    fail_system("set a descriptor's mode");
  }
}

bool wait_ready(int fd, short events, std::optional<Duration> timeout) {
  const Time start = Clock::now();
  for (;;) {
    int milliseconds = -1;
    if (timeout) {
      const auto left = std::chrono::ceil<Duration>(*timeout - (Clock::now() - start));
      milliseconds = static_cast<int>(std::max<Duration::rep>(left.count(), 0));
    }
    pollfd watched{fd, events, 0};
    const int ready = ::poll(&watched, 1, milliseconds);
    if (ready >= 0) return ready > 0;
    if (errno != EINTR) fail_system("wait on a descriptor");
  }
}

void write_all(int fd, View bytes) {
  while (!bytes.empty()) {
    const ssize_t written = ::write(fd, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(static_cast<size_t>(written));
    } else if (errno == EAGAIN) {
      wait_ready(fd, POLLOUT);
    } else if (errno != EINTR) {
      fail_system("write");
    }
  }
}

Bytes read_all(int fd, size_t most) {
  Bytes all;
  std::array<char, 16384> chunk;
  while (all.size() <= most) {
    const ssize_t got = ::read(fd, chunk.data(), chunk.size());
    if (got == 0) break;
    if (got > 0) {
      all.append(chunk.data(), static_cast<size_t>(got));
    } else if (errno == EAGAIN) {
      wait_ready(fd, POLLIN);
    } else if (errno != EINTR) {
      fail_system("read");
    }
  }
  return all;
}

void replace_file(const std::string &path, View contents) {
  struct stat status {};
  const bool is_in_place = ::lstat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode);
  const std::string target =
      is_in_place ? path : str_format("{}.{}", path, to_hex(random_bytes(4)));
  const bool is_linked_file =
      ::stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && !path.starts_with("/dev/");
  const int flags = !is_in_place ? O_EXCL : is_linked_file ? O_TRUNC : O_APPEND | O_NONBLOCK;
  const std::string action = "write " + printable(path);
  write_all(
      Fd::checked(::open(target.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | flags, 0666), action)
          .get(),
      contents);
  if (!is_in_place && ::rename(target.c_str(), path.c_str()) != 0) fail_system(action);
}

void print_message(View line) {
  catch_error([&] { write_all(STDERR_FILENO, str_format("muster: {}\n", line)); });
}

Bytes read_file_or_nothing(const std::string &path, size_t most) {
  const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  Bytes contents;
  return file && !catch_error([&] { contents = read_all(file.get(), most); }) ? contents : Bytes();
}

std::vector<std::string> list_directory(int parent, const std::string &path) {
  std::vector<std::string> names;
  dirent **entries = nullptr;
  const int count = ::scandirat(parent, path.c_str(), &entries, nullptr, nullptr);
  for (int at = 0; at < count; ++at) {
    if (const View name = entries[at]->d_name; name != "." && name != "..")
      names.emplace_back(name);
    std::free(entries[at]);
  }
  std::free(entries);
  return names;
}

Bytes random_bytes(size_t size) {
  Bytes bytes(size, '\0');
  for (size_t have = 0; have < size;) {
    const ssize_t got = ::getrandom(bytes.data() + have, size - have, 0);
    if (got < 0 && errno != EINTR) fail_system("get random bytes");
    if (got > 0) have += static_cast<size_t>(got);
  }
  return bytes;
}

}  // namespace muster
