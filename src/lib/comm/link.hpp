// A two-way byte stream to another rank, over TCP or through shared memory. No call blocks. A call
// that finds the other rank gone throws MUSTER_ERR_LOST, and names the rank.
#pragma once

#include <poll.h>

#include <span>

#include "lib/client/fork.hpp"
#include "util/error.hpp"

namespace muster::comm {

class Link : NonCopyable {
 public:
  virtual ~Link() = default;

  // Writes as much as it can of `head` and then of `tail`. Returns the number of bytes written.
  virtual size_t write(View head, View tail) = 0;

  // A view of the received bytes in the link's own buffer: empty, or at least `least` bytes.
  // `wanted` is a hint of how many the caller could use. consume() removes bytes from the front.
  virtual View peek(size_t least, size_t wanted) = 0;
  virtual void consume(size_t size) = 0;

  // Copies received bytes to `buffer`, and returns their number.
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

// For tcp_link() and shm_link(): `socket` must be non-blocking, and `peer` names the other rank in
// error messages.
std::unique_ptr<Link> tcp_link(Fd socket, std::string peer);

// The two ends of a shm_link() share one make_shm_file(), and pass different sides. If `ulimit -f`
// allows no such file, both pass none, and the data goes through the socket.
enum class Side { initiator, acceptor };
Fd make_shm_file();
std::unique_ptr<Link> shm_link(Fd socket, const Fd &memory, Side side, std::string peer);

}  // namespace muster::comm
