#include "io/listener.hpp"

#include <sys/socket.h>

#include "util/timeouts.hpp"

namespace muster::io {

Listener::Listener(Loop &loop, Fd socket, std::function<void(Fd)> on_connection,
                   std::function<void(const Error &)> on_accept_error)
    : loop_(loop),
      socket_(std::move(socket)),
      on_connection_(std::move(on_connection)),
      on_accept_error_(std::move(on_accept_error)),
      watch_(loop, socket_.get(), [this] { accept(); }) {
  set_blocking(socket_.get(), false);
  watch_.want(true, false);
}

// Accepts one connection per loop iteration, so that a flood of connections cannot starve other
// work.
void Listener::accept() {
  Fd connection(::accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
  if (connection) return on_connection_(std::move(connection));
  const int error_number = errno;
  if (error_number != EMFILE && error_number != ENFILE && error_number != ENOBUFS &&
      error_number != ENOMEM)
    return;
  watch_.want(false, false);
  retry_timer_ = loop_.after(timeouts::kAcceptRetry, [this] { watch_.want(true, false); });
  on_accept_error_(
      {MUSTER_ERR_SYSTEM, "cannot accept a connection: " + system_message(error_number)});
}

}  // namespace muster::io
