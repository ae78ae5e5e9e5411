// The files of ds21, the store in shared memory that libpmix 3 and 4 read. doc/pmix.md has their
// layouts. SharedStore decides what goes into them.
//
// A client opens the lock file and the initial file before it greets the agent, and the others only
// after it has the job's data. So each rank's path is a link, which is turned to the directory for
// the client's encoding in between. The two directories differ only in their index file.
#pragma once

#include <pthread.h>

#include <functional>

#include "proto/pmix/codec.hpp"
#include "util/fd.hpp"
#include "util/limits.hpp"

namespace muster::pmix {

class SharedFiles : NonCopyable {
 public:
  // Where a rank's list of records starts, and how many of them are valid.
  struct Head {
    size_t rank;
    size_t offset;
    size_t count;
  };

  // Clients assume this size for the index file and for each data file.
  static constexpr size_t kFileSize = 4 * limits::kMiB;
  static constexpr size_t kMostHeads = (kFileSize - sizeof(size_t)) / sizeof(Head);

  // Each of these functions throws if the file system fails, or is full. `directory` must be empty.
  // Only the first `readers` clients use the files.
  SharedFiles(std::string directory, std::string nspace, size_t readers);

  // Returns the path for the rank's variable.
  std::string link(Rank rank, Encoding encoding);
  // The heads are zero at first.
  std::span<Head> make_index(Encoding encoding, size_t heads);

  // Returns the offset of that many bytes, which is never 0.
  size_t allocate(size_t size);
  char *at(size_t offset) const { return data_[offset / kFileSize].data() + offset % kFileSize; }
  size_t used() const { return end_; }

  // Unless a client is reading, frees all that was allocated, and has `refill` run before any
  // client reads again. It never waits, because a reader may have been stopped or killed.
  void try_to_replace_all(const std::function<void()> &refill);

 private:
  struct Initial;

  std::string path_of(Encoding encoding, View name) const;
  std::string data_name(size_t number) const;
  Mapping make_file(Encoding encoding, View name, size_t size, size_t used) const;
  Mapping make_common_file(View name, size_t size, size_t used) const;
  void make_locks(size_t readers);
  void reserve_until(size_t end);

  std::string directory_;
  std::string nspace_;
  Mapping lock_file_;
  Mapping initial_file_;
  std::vector<Mapping> index_files_;
  std::vector<Mapping> data_;
  // The mutex that each client holds while it reads.
  std::vector<pthread_mutex_t *> read_locks_;
  size_t end_ = 0;
  size_t reserved_ = 0;
};

}  // namespace muster::pmix
