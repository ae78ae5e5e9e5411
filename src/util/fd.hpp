// Owned descriptors and mappings. Every descriptor that muster opens is close-on-exec.
#pragma once

#include <optional>
#include <utility>
#include <vector>

#include "util/types.hpp"

namespace muster {

class Fd {
 public:
  Fd() = default;
  explicit Fd(int fd) : fd_(fd) {}
  Fd(Fd &&other) noexcept : fd_(other.release()) {}
  Fd &operator=(Fd other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Fd();

  // Takes ownership of the descriptor that a system call returned. Throws "cannot <action>" if the
  // call failed.
  static Fd checked(int result, View action);

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  int release() { return std::exchange(fd_, -1); }
  void reset() { *this = Fd(); }

 private:
  int fd_ = -1;
};

// A shared mapping of a whole file.
class Mapping {
 public:
  enum class Access { read, write };

  Mapping() = default;
  Mapping(const Fd &file, Access access);
  Mapping(Mapping &&other) noexcept
      : data_(std::exchange(other.data_, nullptr)), size_(std::exchange(other.size_, 0)) {}
  Mapping &operator=(Mapping other) noexcept {
    std::swap(data_, other.data_);
    std::swap(size_, other.size_);
    return *this;
  }
  ~Mapping();

  char *data() const { return data_; }
  size_t size() const { return size_; }

 private:
  char *data_ = nullptr;
  size_t size_ = 0;
};

// What `ulimit -f` allows, in bytes. It applies to files in memory too.
size_t largest_file();

// A zero-filled file in memory whose size cannot change. It has no name for anyone to open.
Fd memory_file(const char *label, size_t size);

Fd duplicate(int fd);
void set_blocking(int fd, bool blocking);

// Waits for poll(2) `events`, and retries on EINTR. Returns false if `timeout` expires first.
bool wait_ready(int fd, short events, std::optional<Duration> timeout = std::nullopt);

// For files, pipes and terminals. read_all() stops once it has more than `most` bytes.
void write_all(int fd, View bytes);
Bytes read_all(int fd, size_t most = SIZE_MAX);

// A reader finds the old contents or the new. A path that is no regular file, such as a symbolic
// link or /dev/stderr, is written in place.
void replace_file(const std::string &path, View contents);

// Writes "muster: <line>" to stderr in one write, and ignores errors.
void print_message(View line);

// The start of a file, as read_all() gives it; empty if the file cannot be read.
Bytes read_file_or_nothing(const std::string &path, size_t most = SIZE_MAX);

// The names in a directory, without "." and ".."; none if it cannot be read. `parent` is as for
// openat(2).
std::vector<std::string> list_directory(int parent, const std::string &path);

Bytes random_bytes(size_t size);

}  // namespace muster
