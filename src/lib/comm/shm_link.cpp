// A link within a node: a ring buffer for each direction, in a file that only the two ranks have.
//
// The link's socket carries no data. A byte on the socket wakes a rank that has set its sleep flag,
// and end-of-file shows that the other rank is gone.
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstring>

#include "lib/comm/link.hpp"
#include "util/bytes.hpp"
#include "util/limits.hpp"

namespace muster::comm {
namespace {

constexpr size_t kCapacity = 256 * limits::kKiB;
// The most that is copied at a time, so that the other rank can start on one piece while the next
// is being copied.
constexpr size_t kMaxCopy = 32 * limits::kKiB;
// The reader returns space to the writer in amounts of at least this.
constexpr size_t kMinCredit = 4 * limits::kKiB;

// Aligned to two cache lines, because processors fetch lines in pairs.
struct alignas(128) PaddedCounter : std::atomic<uint64_t> {};

// How many bytes have been written. If the last write was short, the same cache line holds a copy
// of its bytes, so that the reader gets count and data for one cache miss. The reader validates the
// copy as with a seqlock.
class alignas(128) WriteCounter {
 public:
  using Copy = std::array<uint64_t, 7>;

  void post(uint64_t before, View written) {
    const uint64_t copied = written.size() <= sizeof(Copy) ? written.size() : 0;
    if (copied > 0) {
      Copy copy{};
      std::memcpy(copy.data(), written.data(), copied);
      state_.store(before << 8, std::memory_order_release);
      for (size_t at = 0; at < copy.size(); ++at) {
        copy_[at].store(copy[at], std::memory_order_release);
      }
    }
    state_ = (before + written.size()) << 8 | copied;
  }

  // Returns the count. Sets `is_copied` if `copy` now holds all bytes after the first `known`.
  uint64_t read(uint64_t known, Copy &copy, bool &is_copied) const {
    const uint64_t state = state_;
    const uint64_t count = state >> 8;
    is_copied = count > known && count - known == (state & 0xff);
    if (!is_copied) return count;
    for (size_t at = 0; at < copy.size(); ++at) copy[at] = copy_[at];
    is_copied = state_ == state;
    return count;
  }

 private:
  std::atomic<uint64_t> state_;
  std::array<std::atomic<uint64_t>, std::tuple_size_v<Copy>> copy_;
};

// One for each direction. The counts only grow.
struct Control {
  WriteCounter written;
  PaddedCounter consumed;
  PaddedCounter reader_sleeps;
  PaddedCounter writer_sleeps;
};

// The file holds both Controls, in a whole page of any size, and then both buffers.
constexpr size_t kControlSize = 64 * limits::kKiB;
constexpr size_t kFileSize = kControlSize + 2 * kCapacity;

// Each buffer is mapped twice in a row, so that what wraps around is still in one piece.
class ShmMapping : NonCopyable {
 public:
  explicit ShmMapping(const Fd &file) : base_(reserve(), Unmap()) {
    struct stat status {};
    if (::fstat(file.get(), &status) != 0 || status.st_size != static_cast<off_t>(kFileSize)) {
      fail(MUSTER_ERR_PROTOCOL, "a link's shared memory has the wrong size");
    }
    map(base_.get(), file, 0, kControlSize);
    for (size_t direction = 0; direction < 2; ++direction) {
      map(buffer(direction), file, kControlSize + direction * kCapacity, kCapacity);
      map(buffer(direction) + kCapacity, file, kControlSize + direction * kCapacity, kCapacity);
    }
  }

  Control &control(size_t direction) const {
    return reinterpret_cast<Control *>(base_.get())[direction];
  }
  char *buffer(size_t direction) const {
    return base_.get() + kControlSize + direction * 2 * kCapacity;
  }

 private:
  static constexpr size_t kSize = kControlSize + 4 * kCapacity;

  struct Unmap {
    void operator()(char *base) const { ::munmap(base, kSize); }
  };

  static char *checked(void *mapped) {
    if (mapped == MAP_FAILED) fail_system("map shared memory");
    return static_cast<char *>(mapped);
  }

  static char *reserve() {
    return checked(::mmap(nullptr, kSize, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  }

  static void map(char *at, const Fd &file, size_t offset, size_t size) {
    checked(::mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file.get(),
                   static_cast<off_t>(offset)));
  }

  std::unique_ptr<char, Unmap> base_;
};

class ShmLink : public Link {
 public:
  ShmLink(Fd socket, const Fd &file, size_t send_direction, std::string peer)
      : Link(std::move(socket), std::move(peer)),
        memory_(file),
        out_{memory_.control(send_direction), memory_.buffer(send_direction)},
        in_{memory_.control(1 - send_direction), memory_.buffer(1 - send_direction)} {}

  size_t write(View head, View tail) override {
    if (peer_closed_) fail_lost();
    const size_t wanted = std::min(head.size() + tail.size(), head.size() + kMaxCopy);
    if (room() < wanted) out_.peer_count = out_.control.consumed;
    const size_t size = std::min(wanted, room());
    if (size == 0) return 0;
    const size_t first = head.copy(out_.cursor(), size);
    tail.copy(out_.cursor() + first, size - first);
    out_.control.written.post(out_.local_count, {out_.cursor(), size});
    out_.local_count += size;
    wake_peer(out_.control.reader_sleeps);
    return size;
  }

  View peek(size_t least, size_t /*wanted*/) override {
    if (available() < least) {
      bool is_copied = false;
      in_.peer_count = in_.control.written.read(in_.local_count, copy_, is_copied);
      next_ = is_copied ? bytes_of(copy_).data() : in_.cursor();
    }
    if (available() >= least) return {next_, std::min(available(), std::max(least, kMaxCopy))};
    if (peer_closed_) fail_lost();
    return {};
  }

  void consume(size_t size) override {
    next_ += size;
    in_.local_count += size;
    // A writer that lacks space has written far more than kMinCredit, so its credit will come.
    if (in_.local_count - credited_ < kMinCredit) return;
    in_.control.consumed.store(credited_ = in_.local_count);
    wake_peer(in_.control.writer_sleeps);
  }

  size_t read(std::span<char> buffer) override {
    const size_t size = peek(1, buffer.size()).copy(buffer.data(), buffer.size());
    if (size > 0) consume(size);
    return size;
  }

  pollfd prepare_sleep(short events) override {
    if ((events & POLLIN) != 0) in_.control.reader_sleeps.store(1);
    if ((events & POLLOUT) != 0) out_.control.writer_sleeps.store(1);
    sleep_prepared_ = true;
    return Link::prepare_sleep(POLLIN);
  }

  void finish_sleep() override {
    if (!std::exchange(sleep_prepared_, false)) return;
    in_.control.reader_sleeps.store(0);
    out_.control.writer_sleeps.store(0);
    std::array<char, 64> wakeups;
    const ssize_t got = ::recv(socket(), wakeups.data(), wakeups.size(), 0);
    peer_closed_ |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
  }

 private:
  // `local_count` is how many bytes this end has written or consumed. `peer_count` is the other
  // end's count when it was last read.
  struct Ring {
    Control &control;
    char *buffer;
    uint64_t local_count = 0;
    uint64_t peer_count = 0;

    char *cursor() const { return buffer + local_count % kCapacity; }
  };

  size_t room() const {
    return kCapacity - std::min<uint64_t>(out_.local_count - out_.peer_count, kCapacity);
  }
  size_t available() const { return in_.peer_count - in_.local_count; }

  // No wake-up is lost: a sleeper sets its flag and then reads the count, while the caller has set
  // the count and now reads the flag. All four accesses are sequentially consistent, so at least
  // one rank sees the other's write.
  void wake_peer(PaddedCounter &sleeps) {
    if (sleeps != 0 && sleeps.exchange(0) != 0) ::send(socket(), "", 1, MSG_NOSIGNAL);
  }

  ShmMapping memory_;
  Ring out_;
  Ring in_;
  // The first unconsumed byte: in the ring buffer, or in `copy_`.
  const char *next_ = nullptr;
  WriteCounter::Copy copy_{};
  uint64_t credited_ = 0;
  bool sleep_prepared_ = false;
  bool peer_closed_ = false;
};

}  // namespace

Fd make_shm_file() {
  return kFileSize <= largest_file() ? memory_file("muster-link", kFileSize) : Fd();
}

std::unique_ptr<Link> shm_link(Fd socket, const Fd &memory, Side side, std::string peer) {
  if (!memory) return tcp_link(std::move(socket), std::move(peer));
  return std::make_unique<ShmLink>(std::move(socket), memory, side == Side::initiator ? 0 : 1,
                                   std::move(peer));
}

}  // namespace muster::comm
