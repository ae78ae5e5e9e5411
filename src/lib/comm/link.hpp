// A stream of bytes to another rank and one from it, over TCP or through shared memory.
// No call blocks. One that finds the other rank gone throws MUSTER_ERR_LOST, and names it.
#pragma once

#include <poll.h>

#include <span>

#include "lib/client/fork.hpp"
#include "lib/comm/zero_copy.hpp"
#include "util/error.hpp"

namespace muster::comm {

class Link : NonCopyable {
 public:
  virtual ~Link() = default;

  // Takes some of `head` and then of `tail`, and says how much.
  virtual size_t write(View head, View tail) = 0;

  // The same, perhaps without a copy. The bytes must then stay as they are until the other rank has
  // received them, and what is not taken must be lent next.
  virtual size_t write_zero_copy(View bytes, ZeroCopyPipe & /*conduit*/) {
    return write({}, bytes);
  }

  // What has arrived, where it lies: nothing, or else `least` bytes or more. The caller is ready
  // for `wanted`, which is only a hint.
  virtual View peek(size_t least, size_t wanted) = 0;
  virtual void consume(size_t size) = 0;

  // Fills some of `buffer`, and says how much.
  virtual size_t read(std::span<char> buffer) = 0;

  // To sleep until the link is ready for `events`: call this, try the link once more, poll what
  // this returned, and call finish_sleep().
  virtual pollfd prepare_sleep(short events) { return {socket_.get(), events, 0}; }
  virtual void finish_sleep() {}

 protected:
  Link(Fd socket, std::string peer) : socket_(std::move(socket)), peer_(std::move(peer)) {}

  int socket() const { return socket_.get(); }
  [[noreturn]] void fail_lost() const {
    fail(MUSTER_ERR_LOST, "the connection to {} is lost", peer_);
  }

 private:
  client::PrivateSocket socket_;
  std::string peer_;
};

// In both, the socket does not block, and `peer` is what to call the other rank.
std::unique_ptr<Link> tcp_link(Fd socket, std::string peer);

// The two ends share one make_shm_file(), and are on different sides.
enum class Side { initiator, acceptor };
Fd make_shm_file();
std::unique_ptr<Link> shm_link(Fd socket, const Fd &memory, Side side, std::string peer);

}  // namespace muster::comm
