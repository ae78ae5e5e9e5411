// libc's checked inline forms would clash with the definitions here.
#undef _FORTIFY_SOURCE

#include "pmix/tap.hpp"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "pmix/depot.hpp"
#include "pmix/lookout.hpp"
#include "pmix/request.hpp"

namespace muster::pmix {
namespace {

struct Client {
  Rank rank = 0;
  Bytes input{};
};

// Only libpmix's one thread for clients ever has any.
thread_local std::map<int, Client> clients;
thread_local int latest_handshake = -1;

void hung_up(int socket, bool lost) {
  if (const auto client = clients.extract(socket)) {
    host->lookout.hung_up(socket, client.mapped().rank, lost);
  }
}

// libpmix never reads past the end of a request.
void heard(int socket, Client &client, View bytes) {
  client.input += bytes;
  if (client.input.size() < Header::kSize) return;
  const Header header(client.input);
  if (client.input.size() < Header::kSize + header.body_size) return;
  Request request{.may_read_any = true};
  catch_error(
      [&] { request = parse_request(std::exchange(client.input, {}).erase(0, Header::kSize)); });
  if (request.may_read_any) host->depot.release_all();
  if (request.reads) host->depot.release(*request.reads);
  if (request.finalizes) return hung_up(socket, false);
  if (!request.waits || (request.waits->operation && !request.waits->members.contains(client.rank)))
    return;
  request.waits->rank = client.rank;
  host->lookout.asked(socket, header.tag, std::move(*request.waits));
}

// Shows `note` the outcome of a call on a client's socket, and leaves errno as it was.
template <class Note>
ssize_t tapped(int socket, ssize_t result, Note note) {
  const auto client = clients.find(socket);
  const int error = errno;
  if (client == clients.end() || (result < 0 && (error == EAGAIN || error == EINTR))) return result;
  catch_error([&] { result > 0 ? note(client->second) : hung_up(socket, true); });
  errno = error;
  return result;
}

}  // namespace

void tap_latest_client(Rank rank) {
  clients[latest_handshake] = {rank};
  host->lookout.connected(latest_handshake, rank);
}

}  // namespace muster::pmix

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc uses reserved names.
using namespace muster::pmix;

// libpmix makes this call only in a handshake.
extern "C" ssize_t recv(int socket, void *buffer, size_t size, int flags) {
  latest_handshake = socket;
  return ::recvfrom(socket, buffer, size, flags, nullptr, nullptr);
}

// Nor does it make this one at any other time. If a client has died by then, libpmix frees its
// record of the rank twice, and soon crashes. Told that all is well, it finds the loss when it next
// reads, as it would any other. muster's own calls are the ones with flags.
extern "C" ssize_t send(int socket, const void *buffer, size_t size, int flags) {
  const ssize_t sent = ::sendto(socket, buffer, size, flags | MSG_NOSIGNAL, nullptr, 0);
  const bool client_is_gone = sent < 0 && flags == 0 && (errno == EPIPE || errno == ECONNRESET);
  return client_is_gone ? static_cast<ssize_t>(size) : sent;
}

extern "C" ssize_t read(int file, void *buffer, size_t size) {
  const ssize_t got = ::syscall(SYS_read, file, buffer, size);
  return tapped(file, got, [&](Client &client) {
    heard(file, client, {static_cast<const char *>(buffer), static_cast<size_t>(got)});
  });
}

// A reply starts with a piece that is just its header.
extern "C" ssize_t writev(int file, const iovec *pieces, int count) {
  return tapped(file, ::syscall(SYS_writev, file, pieces, count), [&](Client & /*client*/) {
    if (pieces->iov_len != Header::kSize) return;
    const Header header({static_cast<const char *>(pieces->iov_base), Header::kSize});
    host->lookout.answered(file, header.tag);
  });
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
