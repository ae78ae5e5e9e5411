// What carries messages: the secure channel of a link, and a stream on the event loop.
#include <poll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "overlay/link_acceptor.hpp"
#include "overlay/sealed.hpp"
#include "overlay/secure_channel.hpp"
#include "step/messages.hpp"
#include "tests/unit/test.hpp"
#include "util/socket.hpp"

namespace muster::test::link_test {
namespace {

using overlay::SecureChannel;

constexpr View kSecret = "0123456789abcdef0123456789abcdef";
constexpr View kAltered = "a message was altered on the way";
constexpr View kOtherStep = "the other end belongs to another step";

// One end of a link.
struct End {
  End(SecureChannel::Role role, View secret, char nonce, wire::Versions versions = step::kVersions)
      : channel(role, secret, Bytes(SecureChannel::kNonceSize, nonce), versions) {
    if (role == SecureChannel::Role::dialer) output = channel.hello();
  }

  void receive(View bytes) {
    input += bytes;
    while (const size_t used = channel.open(input, output)) {
      input.erase(0, used);
      if (auto message = channel.take_message()) messages.push_back(std::move(*message));
    }
  }

  Bytes encrypted(View message) {
    Bytes records;
    do {
      channel.encrypt_record(message, records);
    } while (!message.empty());
    return records;
  }

  Bytes take_output() { return std::exchange(output, {}); }

  SecureChannel channel;
  Bytes input;
  Bytes output;
  std::vector<Bytes> messages;
};

struct Ends {
  // Returns all that the dialer sent.
  Bytes shake_hands() {
    const Bytes hello = dialer.take_output();
    acceptor.receive(hello);
    dialer.receive(acceptor.take_output());
    const Bytes proof = dialer.take_output();
    acceptor.receive(proof);
    return hello + proof;
  }

  End dialer{SecureChannel::Role::dialer, kSecret, 'd'};
  End acceptor{SecureChannel::Role::acceptor, kSecret, 'a'};
};

void deliver_in_pieces(View bytes, End &to, size_t longest, Random &random) {
  while (!bytes.empty()) {
    const View piece = bytes.substr(0, 1 + random.below(longest));
    to.receive(piece);
    bytes.remove_prefix(piece.size());
  }
}

TEST(secure_channel, messages_pass_both_ways_in_any_chunking) {
  Random random;
  for (const size_t longest : {1U, 2U, 7U, 50U, 1000U}) {
    Ends link;
    deliver_in_pieces(link.dialer.take_output(), link.acceptor, longest, random);
    deliver_in_pieces(link.acceptor.take_output(), link.dialer, longest, random);
    EXPECT(link.dialer.channel.trusted());
    EXPECT(!link.acceptor.channel.trusted());

    std::vector<Bytes> messages{""};
    for (int more = 0; more < 20; ++more) messages.push_back(random.bytes(random.below(200)));
    Bytes up = link.dialer.take_output();
    for (const Bytes &message : messages) up += link.dialer.encrypted(message);
    deliver_in_pieces(up, link.acceptor, longest, random);
    EXPECT_EQ(link.acceptor.messages, messages);

    Bytes down;
    for (const Bytes &message : messages) down += link.acceptor.encrypted(message);
    deliver_in_pieces(down, link.dialer, longest, random);
    EXPECT_EQ(link.dialer.messages, messages);
  }
}

TEST(secure_channel, a_message_can_span_records) {
  Random random;
  Ends link;
  link.shake_hands();
  constexpr size_t kRecord = SecureChannel::kRecordSize;
  for (const size_t size : {kRecord - 1, kRecord, kRecord + 1, 2 * kRecord, 20 * kRecord + 5}) {
    const Bytes message = random.bytes(size);
    deliver_in_pieces(link.dialer.encrypted(message), link.acceptor, 100000, random);
    EXPECT_EQ(std::exchange(link.acceptor.messages, {}), {message});
  }
}

TEST(secure_channel, neither_end_trusts_a_wrong_secret) {
  Ends link{.acceptor = End(SecureChannel::Role::acceptor, Bytes(32, 'x'), 'a')};
  link.acceptor.receive(link.dialer.take_output());
  EXPECT_REFUSED(link.dialer.receive(link.acceptor.take_output()), MUSTER_ERR_PROTOCOL,
                 Bytes(kOtherStep));
  EXPECT_REFUSED(link.acceptor.receive(link.dialer.take_output()), MUSTER_ERR_PROTOCOL,
                 Bytes(kOtherStep));
  EXPECT(!link.dialer.channel.trusted());
  EXPECT(!link.acceptor.channel.trusted());
  EXPECT(!link.acceptor.channel.has_valid_mac());
}

TEST(secure_channel, no_altered_bit_gets_through) {
  Ends link;
  link.shake_hands();
  const Bytes record = link.dialer.encrypted("message");
  for (size_t bit = 0; bit < 8 * record.size(); ++bit) {
    note_case(std::to_string(bit));
    Bytes altered = record;
    altered[bit / 8] = static_cast<char>(altered[bit / 8] ^ (1 << bit % 8));
    // The padding completes a record whose length has grown.
    End acceptor = link.acceptor;
    const Error error =
        ERROR_OF(acceptor.receive(altered + Bytes(SecureChannel::kRecordSize, '\0')));
    EXPECT(error.message == kAltered || error.code == MUSTER_ERR_LIMIT);
    EXPECT_EQ(acceptor.messages.size(), 0);
  }
}

TEST(secure_channel, a_record_cannot_be_replayed_skipped_or_reflected) {
  Ends link;
  link.shake_hands();
  const Bytes first = link.dialer.encrypted("first");
  const Bytes second = link.dialer.encrypted("second");
  EXPECT_REFUSED(End(link.acceptor).receive(second), MUSTER_ERR_PROTOCOL, Bytes(kAltered));
  EXPECT_REFUSED(link.dialer.receive(first), MUSTER_ERR_PROTOCOL, Bytes(kAltered));
  EXPECT_REFUSED(link.acceptor.receive(first + first), MUSTER_ERR_PROTOCOL, Bytes(kAltered));
  EXPECT_EQ(link.acceptor.messages, {"first"});
}

TEST(secure_channel, a_recorded_handshake_opens_no_other_link) {
  const Bytes recorded = Ends().shake_hands();
  End later(SecureChannel::Role::acceptor, kSecret, 'b');
  EXPECT_REFUSED(later.receive(recorded), MUSTER_ERR_PROTOCOL, Bytes(kOtherStep));
}

TEST(secure_channel, a_version_mismatch_names_both_versions) {
  Ends link;
  const Bytes hello =
      "muster" + wire::encode(wire::Versions{98, 99}) + Bytes(SecureChannel::kNonceSize + 8, 'd');
  const wire::Versions ours = step::kVersions;
  EXPECT_REFUSED(
      link.acceptor.receive(hello), MUSTER_ERR_VERSION,
      str_format("the other end speaks protocol versions 98-99, but this node (muster {}) "
                 "speaks {}-{}",
                 MUSTER_VERSION, ours.oldest, ours.newest));
  // So that the dialer can name them too.
  EXPECT_EQ(link.acceptor.output, link.acceptor.channel.hello());
}

TEST(secure_channel, a_later_release_that_still_speaks_this_version_is_answered) {
  Ends link;
  const wire::Versions later{step::kVersions.oldest, 99};
  link.acceptor.receive("muster" + wire::encode(later) + Bytes(SecureChannel::kNonceSize + 8, 'd'));
  EXPECT(link.acceptor.output.size() > link.acceptor.channel.hello().size());
}

TEST(secure_channel, another_protocol_is_refused_at_its_first_byte) {
  Ends link;
  EXPECT_REFUSED(link.acceptor.receive("G"), MUSTER_ERR_PROTOCOL, "the other end is not muster");
  EXPECT_EQ(link.acceptor.output, "");
}

TEST(secure_channel, neither_the_secret_nor_a_message_is_on_the_wire) {
  Ends link;
  constexpr View kMessage = "a unique id that nobody else may learn";
  Bytes seen = link.shake_hands();
  seen += link.dialer.encrypted(kMessage) + link.acceptor.encrypted(kMessage);
  for (const View hidden : {kSecret, kMessage}) {
    for (size_t at = 0; at + 6 <= hidden.size(); ++at) {
      EXPECT_EQ(seen.find(hidden.substr(at, 6)), Bytes::npos);
    }
  }
  const Bytes once = link.dialer.encrypted(kMessage);
  EXPECT(link.dialer.encrypted(kMessage) != once);
}

TEST(sealed, a_message_crosses_a_link_between_others_and_is_not_on_the_wire) {
  Random random;
  Ends link;
  link.shake_hands();
  const Bytes message = random.bytes(5000);
  Bytes bytes = link.dialer.encrypted("before");
  link.dialer.channel.append_sealed(overlay::seal(message), bytes);
  bytes += link.dialer.encrypted("after");
  deliver_in_pieces(bytes, link.acceptor, 100, random);
  const Bytes sealed = link.acceptor.messages.at(1);
  EXPECT_EQ(link.acceptor.messages.at(2), "after");
  EXPECT(overlay::is_sealed(sealed));
  EXPECT(overlay::unseal(sealed) == message);
  EXPECT_EQ(bytes.find(message.substr(100, 8)), Bytes::npos);
  EXPECT_EQ(bytes.find(sealed.substr(2, 8)), Bytes::npos);
}

TEST(sealed, no_altered_or_exchanged_body_gets_through) {
  const Bytes sealed = overlay::seal("a message");
  for (size_t bit = 8 * overlay::kSealedHead; bit < 8 * sealed.size(); ++bit) {
    Bytes altered = sealed;
    altered[bit / 8] = static_cast<char>(altered[bit / 8] ^ (1 << bit % 8));
    EXPECT(!overlay::unseal(altered));
  }
  EXPECT(!overlay::unseal(sealed.substr(0, sealed.size() - 1)));
  EXPECT(!overlay::unseal(sealed.substr(0, overlay::kSealedHead) +
                          overlay::seal("a message").substr(overlay::kSealedHead)));
}

TEST(sealed, a_key_is_used_again_only_for_the_same_body) {
  const Bytes sealed = overlay::seal("1body");
  const overlay::Received received{"1body", sealed};
  EXPECT_EQ(received.seal("2body").substr(2), sealed.substr(2));
  EXPECT_EQ(overlay::unseal(received.seal("2body")), "2body");
  EXPECT(received.seal("1bodz").substr(2, 32) != sealed.substr(2, 32));
  EXPECT_EQ(overlay::unseal(received.seal("1bodz")), "1bodz");
}

TEST(golden, key_derivation) {
  EXPECT_EQ(to_hex(overlay::derive(kSecret, "context")), to_hex(golden("keys", "derived")));
  EXPECT_REFUSED(overlay::derive("short", "context"), MUSTER_ERR_SYSTEM,
                 "libsodium cannot derive a key");
}

TEST(golden, encrypted_link) {
  Ends link{End(SecureChannel::Role::dialer, kSecret, 'd', {1, 1}),
            End(SecureChannel::Role::acceptor, kSecret, 'a', {1, 1})};
  EXPECT_EQ(link.dialer.channel.hello(), golden("keys", "dialer.hello"));
  EXPECT_EQ(link.acceptor.channel.hello(), golden("keys", "acceptor.hello"));
  link.acceptor.receive(golden("keys", "dialer.hello") + golden("keys", "dialer.records"));
  EXPECT_EQ(link.acceptor.messages, {"from dialer"});
  link.dialer.receive(golden("keys", "acceptor.hello") + golden("keys", "acceptor.records"));
  EXPECT_EQ(link.dialer.messages, {"from acceptor"});
}

Fd connect_to(const Address &address) {
  Fd socket = start_connect(address);
  EXPECT(wait_ready(socket.get(), POLLOUT, 10s));
  set_blocking(socket.get(), true);
  return socket;
}

// The dialer trusts the link one message before the acceptor does, and would not dial again.
TEST(link_acceptor, a_flood_does_not_push_out_an_agent_in_mid_handshake) {
  io::Loop loop;
  Fd listener = listen_tcp("127.0.0.1", {});
  const Address address = local_address(listener.get());
  std::unique_ptr<overlay::Link> admitted;
  const overlay::LinkAcceptor acceptor(
      loop, std::move(listener), kSecret,
      [&](std::unique_ptr<overlay::Link> link) { admitted = std::move(link); },
      [](const Error &error) { throw Exception(error); });
  const auto run_until = [&](const std::function<bool()> &done) {
    while (!done()) {
      const Timer pause = loop.after(1ms, [&] { loop.stop(); });
      loop.run();
    }
  };
  const auto is_readable = [](const Fd &socket) { return wait_ready(socket.get(), POLLIN, 0ms); };

  End agent(SecureChannel::Role::dialer, kSecret, 'd');
  const Fd socket = connect_to(address);
  EXPECT(send_all(socket.get(), agent.take_output()));
  run_until([&] { return is_readable(socket); });

  // Both ends of each connection count. The first is hung up on once the acceptor makes room.
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  files.rlim_cur = files.rlim_max;
  ::setrlimit(RLIMIT_NOFILE, &files);
  std::vector<Fd> others;
  run_until([&] {
    for (int more = 0; more < 20; ++more) others.push_back(connect_to(address));
    return is_readable(others.front());
  });

  std::array<char, 256> answer{};
  const ssize_t size = receive_some(socket.get(), answer, nullptr);
  agent.receive({answer.data(), static_cast<size_t>(size)});
  EXPECT(agent.channel.trusted());
  EXPECT(send_all(socket.get(), agent.take_output()));
  run_until([&] { return admitted || is_readable(socket); });
  EXPECT(admitted);
}

// A stream with deferred reads, as the agent has for each rank, and the rank's end of its socket.
struct Deferred : io::Stream::Handler {
  explicit Deferred(size_t input_limit = SIZE_MAX) {
    auto sockets = socket_pair();
    rank = std::move(sockets.first);
    stream.emplace(loop, std::move(sockets.second), *this, input_limit,
                   io::Stream::Reading::deferred);
  }

  void on_progress() override {
    if (consumes) consume();
    loop.stop();
  }

  void on_closed(int error_number) override {
    closed = error_number;
    loop.stop();
  }

  void consume() {
    received += stream->input();
    stream->consume(stream->input().size());
  }

  void run_until(const std::function<bool()> &done) {
    const Timer deadline = loop.after(10s, [] { fail(MUSTER_ERR_TIMEOUT, "the stream stalled"); });
    while (!done()) loop.run();
  }

  // As much as the socket takes at once.
  size_t write(View bytes) const {
    const ssize_t sent = send_some(rank.get(), bytes, {}, -1, MSG_DONTWAIT);
    return sent < 0 ? 0 : static_cast<size_t>(sent);
  }

  io::Loop loop;
  Fd rank;
  std::optional<io::Stream> stream;
  bool consumes = true;
  Bytes received;
  std::optional<int> closed;
};

TEST(stream, data_and_the_end_can_arrive_together) {
  Deferred deferred;
  EXPECT_EQ(deferred.write("last words"), 10);
  deferred.rank.reset();
  deferred.run_until([&] { return deferred.closed.has_value(); });
  EXPECT_EQ(deferred.received, "last words");
  EXPECT_EQ(deferred.closed, 0);
  EXPECT(!deferred.stream->is_open());
}

TEST(stream, a_large_input_arrives_whole_and_once) {
  const Bytes input = Random().bytes(2 << 20);
  Deferred deferred;
  for (size_t sent = 0; sent < input.size();) {
    const size_t more = deferred.write(View(input).substr(sent));
    EXPECT(more > 0);
    sent += more;
    deferred.run_until([&] { return deferred.received.size() >= sent; });
  }
  EXPECT_EQ(deferred.received, input);
}

TEST(stream, a_writer_of_single_bytes_is_never_blocked) {
  const Bytes input = Random().bytes(2000);
  for (const bool consumes : {true, false}) {
    Deferred deferred;
    deferred.consumes = consumes;
    for (size_t sent = 0; sent < input.size(); ++sent) {
      EXPECT_EQ(deferred.write(View(input).substr(sent, 1)), 1);
      deferred.run_until(
          [&] { return deferred.received.size() + deferred.stream->input().size() > sent; });
    }
    deferred.consume();
    EXPECT_EQ(deferred.received, input);
  }
}

TEST(stream, each_request_is_seen_once_between_replies) {
  Deferred deferred;
  for (int turn = 0; turn < 500; ++turn) {
    const Bytes request = str_format("request {}", turn);
    EXPECT_EQ(deferred.write(request), request.size());
    deferred.run_until([&] { return !deferred.received.empty(); });
    EXPECT_EQ(std::exchange(deferred.received, {}), request);
    deferred.stream->write("re", share("ply"));
    Bytes reply(5, '\0');
    EXPECT(receive_all(deferred.rank.get(), reply));
    EXPECT_EQ(reply, "reply");
  }
}

TEST(stream, reading_stops_at_the_limit_and_resumes) {
  Deferred deferred(4);
  deferred.consumes = false;
  EXPECT_EQ(deferred.write("full"), 4);
  deferred.stream->catch_up();
  EXPECT_EQ(deferred.write("more"), 4);
  deferred.stream->catch_up();
  EXPECT_EQ(deferred.stream->input(), "full");
  deferred.stream->consume(4);
  deferred.run_until([&] { return !deferred.stream->input().empty(); });
  EXPECT_EQ(deferred.stream->input(), "more");
}

TEST(stream, the_end_follows_all_queued_output) {
  const Bytes tail = Random().bytes(2 << 20);
  Deferred deferred;
  deferred.stream->write("head", share(tail));
  EXPECT(!deferred.stream->flushed());
  deferred.stream->finish();
  Bytes output;
  bool ended = false;
  io::Watch reader(deferred.loop, deferred.rank.get(), [&] {
    Bytes piece(65536, '\0');
    const ssize_t got = receive_some(deferred.rank.get(), piece, nullptr);
    EXPECT(got >= 0);
    output.append(piece, 0, static_cast<size_t>(got));
    ended = got == 0;
    deferred.loop.stop();
  });
  reader.want(true, false);
  deferred.run_until([&] { return ended; });
  EXPECT_EQ(output, "head" + tail);
}

}  // namespace
}  // namespace muster::test::link_test
