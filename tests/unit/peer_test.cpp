// The bytes that ranks send each other, and those with which they find each other.
#include "wire/peer.hpp"

#include "test.hpp"

namespace muster::test::peer_test {
namespace {

using namespace wire;
using namespace wire::peer;

void expect_bytes(View file, View name, View bytes) {
  note_case(name);
  EXPECT_EQ(to_hex(bytes), to_hex(golden(file, name)));
}

template <class Message>
void expect_words(View name, const Message &sample) {
  expect_bytes("peer", name, sample.encode().bytes());
  const typename Message::Encoded pinned{View(golden("peer", name))};
  expect_bytes("peer", name, Message::decode(pinned).encode().bytes());
}

TEST(golden, peer_messages) {
  const Bytes token(local::kTokenSize, 't');
  expect_bytes("peer", "Endpoint", encode(Endpoint{{1, 3}, 9, 2, "sock", {"::1", 4242}}));
  expect_bytes("peer", "Greeting",
               encode(Greeting{.version = 2, .rank = 5, .token = token, .epoch = {7, 3}}));
  EXPECT_EQ(golden("peer", "Greeting").size(), kGreetingSize);
  expect_bytes("peer", "Kinds",
               encode(std::vector{CallKind::bad_argument, CallKind::barrier, CallKind::allreduce,
                                  CallKind::reduce, CallKind::broadcast, CallKind::allgather}));
  expect_words("Envelope", Envelope{7, 0x0102030405});
  expect_words("CallHeader",
               CallHeader{{{CallKind::reduce, 2, 4, 11, 0x0102030405, 6}, 5}, 9, true});
}

TEST(golden, requests_to_advertise_and_look_up_endpoints) {
  expect_bytes("local", "Advertise", encode(local::Request(local::Advertise{9, "card"})));
  expect_bytes("local", "LookUp", encode(local::Request(local::LookUp{9, 5})));
}

}  // namespace
}  // namespace muster::test::peer_test
