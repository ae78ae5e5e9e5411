#include "proto/pmix/shared_files.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <atomic>

namespace muster::pmix {

struct SharedFiles::Initial {
  size_t namespace_count;
  size_t has_next_file;
  std::array<char, 256> nspace;
  size_t unused_index;
  int unused_tracker;
  size_t index_files;
  size_t data_files;
};

namespace {

// A word for each client follows, which it sets to claim a pair of mutexes.
struct LockHeader {
  size_t file_size;
  uint32_t readers;
  size_t mutex_spacing;
  size_t first_mutex;
};

constexpr size_t kCacheLine = 64;
constexpr size_t kInitialFileSize = 4096;

size_t round_up(size_t size, size_t unit) { return (size + unit - 1) / unit * unit; }

View name_of(Encoding encoding) { return encoding == Encoding::compact ? "compact" : "fixed"; }

// Touching a mapped page for which the file system has no room would raise SIGBUS.
void reserve(const Fd &file, size_t start, size_t size) {
  if (size > 0 &&
      ::fallocate(file.get(), 0, static_cast<off_t>(start), static_cast<off_t>(size)) != 0) {
    fail_system("get room in /dev/shm");
  }
}

}  // namespace

SharedFiles::SharedFiles(std::string directory, std::string nspace, size_t readers)
    : directory_(std::move(directory)), nspace_(std::move(nspace)) {
  for (const Encoding encoding : {Encoding::compact, Encoding::fixed}) {
    if (::mkdir(path_of(encoding, "").c_str(), S_IRWXU) != 0) fail_system("make " + directory_);
  }
  make_locks(readers);
  initial_file_ =
      make_common_file("initial-pmix_shared-segment-0", kInitialFileSize, kInitialFileSize);
  auto *initial = new (initial_file_.data()) Initial{};
  initial->namespace_count = 1;
  initial->index_files = 1;
  nspace_.copy(initial->nspace.data(), initial->nspace.size() - 1);
}

// ---- Files ----

std::string SharedFiles::path_of(Encoding encoding, View name) const {
  return str_format("{}/{}/{}", directory_, name_of(encoding), name);
}

std::string SharedFiles::data_name(size_t number) const {
  return str_format("smdataseg-{}-{}", nspace_, number);
}

Mapping SharedFiles::make_file(Encoding encoding, View name, size_t size, size_t used) const {
  const std::string path = path_of(encoding, name);
  const Fd file = Fd::checked(::open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR),
                              "make " + path);
  if (::ftruncate(file.get(), static_cast<off_t>(size)) != 0) fail_system("make " + path);
  reserve(file, 0, used);
  return {file, Mapping::Access::write};
}

Mapping SharedFiles::make_common_file(View name, size_t size, size_t used) const {
  Mapping file = make_file(Encoding::compact, name, size, used);
  const std::string other = path_of(Encoding::fixed, name);
  if (::link(path_of(Encoding::compact, name).c_str(), other.c_str()) != 0) {
    fail_system("make " + other);
  }
  return file;
}

std::string SharedFiles::link(Rank rank, Encoding encoding) {
  std::string path = str_format("{}/{}", directory_, rank);
  ::unlink(path.c_str());
  if (::symlink(std::string(name_of(encoding)).c_str(), path.c_str()) != 0) {
    fail_system("make " + path);
  }
  return path;
}

// The file starts with a word that clients do not read.
std::span<SharedFiles::Head> SharedFiles::make_index(Encoding encoding, size_t heads) {
  const Mapping &file =
      index_files_.emplace_back(make_file(encoding, str_format("smseg-{}-0", nspace_), kFileSize,
                                          sizeof(size_t) + heads * sizeof(Head)));
  return {reinterpret_cast<Head *>(file.data() + sizeof(size_t)), heads};
}

// ---- Room for records ----

size_t SharedFiles::allocate(size_t size) {
  // An offset of 0 means that there is no record.
  size_t offset = std::max<size_t>(end_, 1);
  if (offset % kFileSize + size > kFileSize) offset = round_up(offset, kFileSize);
  if (size > kFileSize || offset + size > limits::kStore) {
    fail(MUSTER_ERR_LIMIT, "a value of {} bytes does not fit", size);
  }
  reserve_until(offset + size);
  end_ = offset + size;
  return offset;
}

// A client maps the announced files and only then looks at the index. So one file more than is in
// use is announced, or a record might lie in a file that a reader has not mapped.
void SharedFiles::reserve_until(size_t end) {
  constexpr size_t kStep = 64 * limits::kKiB;
  if (end <= reserved_) return;
  while (data_.size() < round_up(end, kFileSize) / kFileSize + 1) {
    data_.push_back(make_common_file(data_name(data_.size()), kFileSize, 0));
    std::atomic_ref(reinterpret_cast<Initial *>(initial_file_.data())->data_files) = data_.size();
  }
  while (reserved_ < end) {
    const size_t start = reserved_ % kFileSize;
    const size_t size = std::min(round_up(end - reserved_, kStep), kFileSize - start);
    const std::string path = path_of(Encoding::compact, data_name(reserved_ / kFileSize));
    reserve(Fd::checked(::open(path.c_str(), O_RDWR | O_CLOEXEC), "open " + path), start, size);
    reserved_ += size;
  }
}

// ---- Locks ----

// A client takes the first mutex of its pair only for a moment, and holds the second.
void SharedFiles::make_locks(size_t readers) {
  constexpr size_t kSpacing = (sizeof(pthread_mutex_t) / kCacheLine + 1) * kCacheLine;
  const size_t first = round_up(sizeof(LockHeader) + readers * sizeof(int32_t), kCacheLine);
  const size_t size = first + 2 * readers * kSpacing;
  lock_file_ = make_common_file("smlockseg-" + nspace_, size, size);
  new (lock_file_.data()) LockHeader{size, static_cast<uint32_t>(readers), kSpacing, first};
  pthread_mutexattr_t attributes;
  ::pthread_mutexattr_init(&attributes);
  ::pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  for (size_t at = 0; at < 2 * readers; ++at) {
    auto *mutex = reinterpret_cast<pthread_mutex_t *>(lock_file_.data() + first + at * kSpacing);
    ::pthread_mutex_init(mutex, &attributes);
    if (at % 2 == 1) read_locks_.push_back(mutex);
  }
  ::pthread_mutexattr_destroy(&attributes);
}

void SharedFiles::try_to_replace_all(const std::function<void()> &refill) {
  std::vector<std::unique_ptr<pthread_mutex_t, int (*)(pthread_mutex_t *)>> held;
  held.reserve(read_locks_.size());
  for (pthread_mutex_t *mutex : read_locks_) {
    if (::pthread_mutex_trylock(mutex) != 0) return;
    held.emplace_back(mutex, ::pthread_mutex_unlock);
  }
  end_ = 0;
  refill();
}

}  // namespace muster::pmix
