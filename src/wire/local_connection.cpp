#include "wire/local_connection.hpp"

#include <poll.h>
#include <unistd.h>

#include <cstdlib>

namespace muster::wire::local {
namespace {

[[noreturn]] void fail_gone() { fail(MUSTER_ERR_LOST, "this node's muster agent is gone"); }

std::optional<Contact> from_contact_variable() {
  const char *text = std::getenv(kContactVariable);
  if (text == nullptr) return std::nullopt;
  const std::vector<View> parts = split(text, "/");
  const auto rank = parts.size() == 2 ? parse_number<Rank>(parts[1]) : std::nullopt;
  if (!rank) fail(MUSTER_ERR_ARGUMENT, "{} is malformed: {}", kContactVariable, quote(text));
  return Contact{std::string(parts[0]), *rank};
}

}  // namespace

void check_node_has_plugin() {
  if (std::getenv(kRendezvousVariable) == nullptr) return;
  fail(MUSTER_ERR_NO_LAUNCHER,
       "srun was asked for muster, but this node's plugstack.conf lacks muster's line");
}

std::optional<Contact> Contact::from_environment() {
  const char *name = std::getenv(kAgentVariable);
  if (name == nullptr) return from_contact_variable();
  if (*name == '\0') return std::nullopt;
  const char *text = std::getenv(kRankVariable);
  const auto rank = parse_number<Rank>(text == nullptr ? "" : text);
  if (!rank) {
    fail(MUSTER_ERR_ARGUMENT, "{} is set, but {} is not a rank", kAgentVariable, kRankVariable);
  }
  return Contact{name, *rank};
}

Connection::Connection(const Contact &contact, Purpose purpose, Reply &answer,
                       std::optional<Duration> timeout, Fd socket)
    : socket_(connect_local(contact.socket_name, std::move(socket))) {
  // Once an agent has died, any user can bind its socket's name.
  if (const uid_t owner = peer_credentials(socket_).uid; owner != ::geteuid() && ::geteuid() != 0) {
    fail(MUSTER_ERR_LOST, "the muster agent at {} belongs to another user (uid {})",
         quote(contact.socket_name), owner);
  }
  send_frame(frame(Hello{
      .purpose = purpose, .rank = contact.rank, .gpus = contact.gpus, .handle = contact.handle}));
  if (timeout && !wait_ready(socket_.get(), POLLIN, timeout)) {
    fail(MUSTER_ERR_TIMEOUT, "this node's muster agent does not answer");
  }
  answer = receive();
}

void Connection::send_frame(View frame) {
  usable_ = send_all(socket_.get(), frame);
  if (!usable_) fail_gone();
}

void Connection::send(const Request &request) { send_frame(frame(request)); }

Reply Connection::call(const Request &request, void (*await)(int socket)) {
  send(request);
  usable_ = false;
  if (await != nullptr) await(socket_.get());
  return receive(MoreFrames::none);
}

Reply Connection::receive(MoreFrames more_frames) {
  usable_ = false;
  Reply reply;
  std::optional<Bytes> received = receive_frame(socket_.get(), &reply.attached, more_frames);
  if (!received) fail_gone();
  usable_ = true;
  reply.frame = std::move(*received);
  Reader in(reply.frame);
  if (const auto error = take<Error>(in)) throw Exception(error);
  reply.answer_at = reply.frame.size() - in.rest().size();
  return reply;
}

}  // namespace muster::wire::local
