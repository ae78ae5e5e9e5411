// A link within a node: a circular buffer each way, in a file that only the two ranks have.
//
// Its socket carries no data. A byte on it wakes a rank that has said that it sleeps, and its end
// shows that the other rank is gone.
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
// The other rank can start on this much while the next is being copied.
constexpr size_t kPortion = 32 * limits::kKiB;
// The reader gives room back in amounts of at least this.
constexpr size_t kLeastTold = 4 * limits::kKiB;

// Processors fetch cache lines in pairs.
struct alignas(128) Shared : std::atomic<uint64_t> {};

// How many bytes have been written. If the last write was short, the same cache line holds a copy
// of it, so that the reader gets both for one miss. It reads them as it would a seqlock.
class alignas(128) Notice {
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

  // Returns the count. If `copy` got all the bytes after the first `known`, so says `is_copied`.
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
  Notice written;
  Shared consumed;
  Shared reader_sleeps;
  Shared writer_sleeps;
};

// The file holds both Controls, in a whole page of any size, and then both buffers.
constexpr size_t kControlSize = 64 * limits::kKiB;
constexpr size_t kFileSize = kControlSize + 2 * kCapacity;

// Each buffer is mapped twice in a row, so that what wraps around is still in one piece.
class Memory : NonCopyable {
 public:
  explicit Memory(const Fd &file) : base_(reserve(), Unmap()) {
    struct stat status {};
    if (::fstat(file.get(), &status) != 0 || status.st_size != static_cast<off_t>(kFileSize)) {
      fail(MUSTER_ERR_PROTOCOL, "a link's shared memory has the wrong size");
    }
    map(base_.get(), file, 0, kControlSize);
    for (size_t way = 0; way < 2; ++way) {
      map(buffer(way), file, kControlSize + way * kCapacity, kCapacity);
      map(buffer(way) + kCapacity, file, kControlSize + way * kCapacity, kCapacity);
    }
  }

  Control &control(size_t way) const { return reinterpret_cast<Control *>(base_.get())[way]; }
  char *buffer(size_t way) const { return base_.get() + kControlSize + way * 2 * kCapacity; }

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

class MemoryLink : public Link {
 public:
  MemoryLink(Fd socket, const Fd &file, size_t way_out, std::string peer)
      : Link(std::move(socket), std::move(peer)),
        memory_(file),
        out_{memory_.control(way_out), memory_.buffer(way_out)},
        in_{memory_.control(1 - way_out), memory_.buffer(1 - way_out)} {}

  size_t write(View head, View tail) override {
    if (hung_up_) fail_gone();
    const size_t wanted = std::min(head.size() + tail.size(), head.size() + kPortion);
    if (room() < wanted) out_.theirs = out_.control.consumed;
    const size_t size = std::min(wanted, room());
    if (size == 0) return 0;
    const size_t first = head.copy(out_.here(), size);
    tail.copy(out_.here() + first, size - first);
    out_.control.written.post(out_.mine, {out_.here(), size});
    out_.mine += size;
    rouse(out_.control.reader_sleeps);
    return size;
  }

  View peek(size_t least, size_t /*wanted*/) override {
    if (held() < least) {
      bool is_copied = false;
      in_.theirs = in_.control.written.read(in_.mine, copy_, is_copied);
      next_ = is_copied ? bytes_of(copy_).data() : in_.here();
    }
    if (held() >= least) return {next_, std::min(held(), std::max(least, kPortion))};
    if (hung_up_) fail_gone();
    return {};
  }

  void consume(size_t size) override {
    next_ += size;
    in_.mine += size;
    // A writer that lacks room has written far more than this, and will hear in time.
    if (in_.mine - told_ < kLeastTold) return;
    in_.control.consumed.store(told_ = in_.mine);
    rouse(in_.control.writer_sleeps);
  }

  size_t read(std::span<char> buffer) override {
    const size_t size = peek(1, buffer.size()).copy(buffer.data(), buffer.size());
    if (size > 0) consume(size);
    return size;
  }

  pollfd doze(short events) override {
    if ((events & POLLIN) != 0) in_.control.reader_sleeps.store(1);
    if ((events & POLLOUT) != 0) out_.control.writer_sleeps.store(1);
    dozing_ = true;
    return Link::doze(POLLIN);
  }

  void wake() override {
    if (!std::exchange(dozing_, false)) return;
    in_.control.reader_sleeps.store(0);
    out_.control.writer_sleeps.store(0);
    std::array<char, 64> calls;
    const ssize_t got = ::recv(socket(), calls.data(), calls.size(), 0);
    hung_up_ |= got == 0 || (got < 0 && errno != EAGAIN && errno != EINTR);
  }

 private:
  // `mine` is this end's count, and `theirs` the other's when it was last looked at.
  struct Way {
    Control &control;
    char *buffer;
    uint64_t mine = 0;
    uint64_t theirs = 0;

    char *here() const { return buffer + mine % kCapacity; }
  };

  size_t room() const { return kCapacity - std::min<uint64_t>(out_.mine - out_.theirs, kCapacity); }
  size_t held() const { return in_.theirs - in_.mine; }

  // A sleeper sets its flag and then reads the count; this follows setting the count. As all four
  // accesses are sequentially consistent, one of the two ranks sees the other's.
  void rouse(Shared &sleeps) {
    if (sleeps != 0 && sleeps.exchange(0) != 0) ::send(socket(), "", 1, MSG_NOSIGNAL);
  }

  Memory memory_;
  Way out_;
  Way in_;
  // The first byte that is held: in the buffer, or in `copy_`.
  const char *next_ = nullptr;
  Notice::Copy copy_{};
  uint64_t told_ = 0;
  bool dozing_ = false;
  bool hung_up_ = false;
};

}  // namespace

Fd link_memory() { return memory_file("muster-link", kFileSize); }

std::unique_ptr<Link> memory_link(Fd socket, const Fd &memory, Side side, std::string peer) {
  return std::make_unique<MemoryLink>(std::move(socket), memory, side == Side::dialer ? 0 : 1,
                                      std::move(peer));
}

}  // namespace muster::comm
