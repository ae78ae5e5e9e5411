// A link between nodes.
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "lib/comm/link.hpp"
#include "util/limits.hpp"
#include "util/socket.hpp"
#include "util/tcp.hpp"

namespace muster::comm {
namespace {

// Reading ahead lets one system call fetch a header and a short message.
constexpr size_t kReadAhead = 4 * limits::kKiB;
constexpr size_t kLargestBuffer = 256 * limits::kKiB;

// BBR paces a sender by the rate that it has measured, which is too low for a burst after an idle
// time. So switch from BBR to Cubic, or to Reno where users may not choose Cubic. Any other
// congestion control that the site has chosen is kept.
void avoid_pacing(int socket) {
  std::array<char, 16> name{};
  socklen_t size = name.size() - 1;
  ::getsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, name.data(), &size);
  if (!View(name.data()).starts_with("bbr")) return;
  for (const View other : {"cubic", "reno"}) {
    if (::setsockopt(socket, IPPROTO_TCP, TCP_CONGESTION, other.data(), other.size()) == 0) return;
  }
}

class TcpLink : public Link {
 public:
  TcpLink(Fd socket, std::string peer) : Link(std::move(socket), std::move(peer)) {
    set_no_delay(this->socket());
    keep_alive(this->socket(), false);
    avoid_pacing(this->socket());
  }

  size_t write(View head, View tail) override {
    if (head.empty()) std::swap(head, tail);
    return moved(send_some(socket(), head, tail, -1, 0));
  }

  View peek(size_t least, size_t wanted) override {
    if (unread_.size() < least) {
      const size_t goal = std::max({least, kReadAhead, std::min(wanted, kLargestBuffer)});
      const size_t kept = unread_.size();
      if (kept > 0) std::memmove(buffer_.data(), unread_.data(), kept);
      if (buffer_.size() < goal) buffer_.resize(goal);
      unread_ = {buffer_.data(), kept};
      unread_ = {buffer_.data(), kept + receive({buffer_.data() + kept, goal - kept})};
    }
    return unread_.size() < least ? View() : unread_;
  }

  void consume(size_t size) override { unread_.remove_prefix(size); }

  size_t read(std::span<char> buffer) override {
    if (unread_.empty()) return receive(buffer);
    const size_t size = unread_.copy(buffer.data(), buffer.size());
    consume(size);
    return size;
  }

 private:
  size_t receive(std::span<char> buffer) {
    const ssize_t got = receive_some(socket(), buffer, nullptr);
    if (got == 0) fail_lost();
    return moved(got);
  }

  size_t moved(ssize_t result) const {
    if (result >= 0) return static_cast<size_t>(result);
    if (errno == EAGAIN || errno == EINTR) return 0;
    if (errno == EFAULT) fail(MUSTER_ERR_ARGUMENT, "a buffer is not in this process's memory");
    fail_lost();
  }

  Bytes buffer_;
  View unread_;
};

}  // namespace

std::unique_ptr<Link> tcp_link(Fd socket, std::string peer) {
  return std::make_unique<TcpLink>(std::move(socket), std::move(peer));
}

}  // namespace muster::comm
