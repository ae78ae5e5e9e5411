// The codec and the frames, and the bytes that other releases of muster depend on.
#include <sys/socket.h>

#include <deque>
#include <map>
#include <set>
#include <thread>

#include "exchange/runs.hpp"
#include "exchange/split.hpp"
#include "proto/pmix/messages.hpp"
#include "step/messages.hpp"
#include "step/transport.hpp"
#include "tests/unit/messages.hpp"
#include "tests/unit/test.hpp"
#include "util/socket.hpp"
#include "wire/frame.hpp"
#include "wire/launch.hpp"
#include "wire/local.hpp"
#include "wire/local_connection.hpp"
#include "wire/status.hpp"

namespace muster::test::wire_test {
namespace {

using namespace wire;

// Makes up a value of any type that the codec knows, and keeps the bytes that its views borrow.
class Inventor {
 public:
  template <class T>
  void fill(T &value) {
    if constexpr (std::is_same_v<T, bool>) {
      value = random_.one_in(2);
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      value = static_cast<T>(random_.next());
    } else if constexpr (std::is_convertible_v<T, View>) {
      value = registrations_.emplace_back(random_.bytes(random_.below(12)));
    } else if constexpr (std::is_same_v<T, RankSet>) {
      for (uint32_t left = random_.below(5); left > 0; --left) value.add(random_.below(12));
    } else if constexpr (kIsA<T, std::vector>) {
      for (uint32_t left = random_.below(4); left > 0; --left) fill(value.emplace_back());
    } else if constexpr (kIsA<T, std::optional>) {
      if (random_.one_in(2)) fill(value.emplace());
    } else if constexpr (kIsA<T, std::variant>) {
      choose(value, random_.below(std::variant_size_v<T>));
    } else if constexpr (Record<T>) {
      std::apply([this](auto &...field) { (this->fill(field), ...); }, T::fields(value));
    }
  }

 private:
  template <size_t Index = 0, class Variant>
  void choose(Variant &value, size_t index) {
    if (index == Index) return fill(value.template emplace<Index>());
    if constexpr (Index + 1 < std::variant_size_v<Variant>) choose<Index + 1>(value, index);
  }

  Random random_;
  std::deque<Bytes> registrations_;
};

// The bytes of each of a message's fields. A variant's type counts as one.
template <class T>
std::vector<Bytes> encoded_fields(const T &message) {
  if constexpr (kIsA<T, std::variant>) {
    auto fields = std::visit([](const auto &m) { return encoded_fields(m); }, message);
    fields.insert(fields.begin(), encode(type_of(message)));
    return fields;
  } else if constexpr (Record<T>) {
    return std::apply([](const auto &...field) { return std::vector{encode(field)...}; },
                      T::fields(message));
  } else {
    return {};
  }
}

template <class T>
T default_of(const T &message) {
  if constexpr (kIsA<T, std::variant>) {
    return std::visit([](const auto &m) { return T(default_of(m)); }, message);
  } else {
    return {};
  }
}

// Maps each size that truncates `message` between two fields to the missing fields' encoded
// defaults.
template <class T>
std::map<size_t, Bytes> defaults_by_size(const T &message) {
  const std::vector<Bytes> fields = encoded_fields(message);
  const std::vector<Bytes> defaults = encoded_fields(default_of(message));
  std::map<size_t, Bytes> found;
  size_t size = 0;
  for (size_t kept = 1; kept < fields.size(); ++kept) {
    size += fields[kept - 1].size();
    for (size_t at = kept; at < fields.size(); ++at) found[size] += defaults[at];
  }
  return found;
}

template <class T>
void expect_round_trips() {
  Inventor inventor;
  for (int trial = 0; trial < 100; ++trial) {
    T value{};
    inventor.fill(value);
    const Bytes bytes = encode(value);
    note_case(to_hex(bytes));
    EXPECT_EQ(encode(decode<T>(bytes)), bytes);
    EXPECT_EQ(encode(decode<T>(bytes + "a field of a later release")), bytes);
    const std::map<size_t, Bytes> defaults = defaults_by_size(value);
    for (size_t size = 0; size < bytes.size(); ++size) {
      // A block of exactly this size, so that a sanitizer sees any read beyond it.
      const std::vector<char> block(bytes.begin(), bytes.begin() + static_cast<ptrdiff_t>(size));
      const View cut(block.data(), size);
      if (defaults.contains(size)) {
        EXPECT_EQ(encode(decode<T>(cut)), Bytes(cut) + defaults.at(size));
      } else {
        EXPECT_REFUSED(decode<T>(cut), MUSTER_ERR_PROTOCOL, "a message ends too early");
      }
    }
  }
}

// Random bytes can happen to be a valid message. Its encoding must then be stable, and larger only
// by the defaults of missing fields.
template <class T>
void expect_to_survive_noise() {
  Inventor inventor;
  Random random;
  int refused = 0;
  for (int trial = 0; trial < 1000; ++trial) {
    T value{};
    inventor.fill(value);
    Bytes bytes = random.one_in(2) ? encode(value) : random.bytes(random.between(1, 60));
    bytes[random.below(bytes.size())] = static_cast<char>(random.next());
    note_case(to_hex(bytes));
    Bytes again;
    if (const Error error = ERROR_OF(again = encode(decode<T>(bytes)))) {
      EXPECT(error.code == MUSTER_ERR_PROTOCOL || error.code == MUSTER_ERR_VERSION);
      ++refused;
    } else {
      EXPECT(again.size() <= bytes.size() + encode(default_of(decode<T>(bytes))).size());
      EXPECT_EQ(encode(decode<T>(again)), again);
    }
  }
  EXPECT(refused > 300);
}

TEST(codec, step_messages_round_trip_and_missing_fields_take_defaults) {
  expect_round_trips<AnyMessage>();
}
TEST(codec, requests_round_trip_and_missing_fields_take_defaults) {
  expect_round_trips<local::Request>();
}
TEST(codec, agent_configs_round_trip_and_missing_fields_take_defaults) {
  expect_round_trips<wire::launch::AgentConfig>();
}

TEST(codec, random_bytes_are_refused_without_a_crash) {
  expect_to_survive_noise<AnyMessage>();
  expect_to_survive_noise<local::Request>();
  expect_to_survive_noise<Roster>();
}

TEST(codec, a_count_larger_than_the_message_is_refused_without_allocating) {
  EXPECT_REFUSED(decode<Roster>("\xff\xff\xff\xff"), MUSTER_ERR_PROTOCOL,
                 "a message ends too early");
  EXPECT_REFUSED(decode<Bytes>("\xff\xff\xff\xff"), MUSTER_ERR_PROTOCOL,
                 "a message ends too early");
}

TEST(codec, an_unknown_message_type_is_a_version_error) {
  EXPECT_REFUSED(decode<AnyMessage>("\xff"), MUSTER_ERR_VERSION,
                 "message type 255 is unknown to muster " MUSTER_VERSION);
}

TEST(codec, no_two_step_messages_have_the_same_number) {
  const auto numbers = []<class... Messages>(const std::variant<Messages...> &) {
    return std::set{Messages::kType...};
  }(AnyMessage());
  EXPECT_EQ(numbers.size(), std::variant_size_v<AnyMessage>);
}

TEST(codec, a_message_keeps_its_number_wherever_it_is_listed) {
  using Reordered = std::variant<step::Notice, step::Locate>;
  EXPECT_EQ(encode(Reordered(step::Locate{7})), step::Message(step::Locate{7}).encode());
  EXPECT_EQ(std::get<step::Locate>(decode<Reordered>(step::Message(step::Locate{7}).encode())).node,
            7);
}

TEST(codec, a_malformed_set_of_ranks_is_refused) {
  using Runs = std::vector<RankSet::Run>;
  for (const Runs &runs : {Runs{{3, 2}}, Runs{{0, 4}, {4, 6}}, Runs{{0, 4}, {5, 6}},
                           Runs{{7, 8}, {0, 1}}, Runs{{0, UINT32_MAX}}}) {
    EXPECT_REFUSED(decode<RankSet>(encode(runs)), MUSTER_ERR_PROTOCOL,
                   "a set of ranks is malformed");
  }
}

TEST(codec, two_ends_use_the_newest_version_that_they_share) {
  EXPECT_EQ(common_version({1, 3}, "me", {2, 5}, "you"), 3);
  EXPECT_EQ(common_version({2, 5}, "me", {1, 2}, "you"), 2);
  EXPECT_REFUSED(common_version({3, 4}, "the agent", {1, 2}, "libmuster"), MUSTER_ERR_VERSION,
                 "libmuster speaks protocol versions 1-2, but the agent (muster " MUSTER_VERSION
                 ") speaks 3-4");
}

// A task that waits for its variables may be too slow to read the first reply before the second
// arrives.
TEST(codec, two_replies_that_arrive_together_are_read_in_order) {
  const local::Contact contact{"muster-test-" + to_hex(random_bytes(8)), 0};
  const Fd listener = bind_local(contact.socket_name);
  start_listening(listener);
  const std::jthread agent([&] {
    const Fd task(::accept(listener.get(), nullptr, nullptr));
    receive_frame(task.get());
    std::ignore = send_all(task.get(), frame(Error()) + frame(Error(), 5) + "later");
  });
  local::Reply first;
  local::Connection connection(contact, local::Purpose::launch, first);
  EXPECT_EQ(first.answer(), "");
  EXPECT_EQ(connection.receive().answer(), "later");
}

TEST(codec, a_frame_is_returned_only_when_it_is_complete) {
  const Bytes bytes = frame(uint16_t{0x6261}, 3) + "cde";
  EXPECT_EQ(bytes, "\5\0\0\0abcde"sv);
  for (size_t size = 0; size < bytes.size(); ++size) {
    EXPECT_EQ(peek_frame(View(bytes).substr(0, size), 5), std::nullopt);
  }
  EXPECT_EQ(peek_frame(bytes + "next", 5), "abcde");
  EXPECT_REFUSED(peek_frame(bytes.substr(0, kFrameHeader), 4), MUSTER_ERR_LIMIT,
                 "a message of 5 bytes is over the limit of 4");
}

// Within a sample every field differs, so that no two can change places unnoticed.
template <class T>
void expect_golden(View file, View name, const T &sample) {
  note_case(name);
  const Bytes pinned = golden(file, name);
  // Fields that were added since follow the pinned bytes, with their defaults.
  EXPECT_EQ(to_hex(encode(sample).substr(0, pinned.size())), to_hex(pinned));
  EXPECT_EQ(to_hex(encode(decode<T>(pinned))), to_hex(encode(sample)));
}

constexpr GroupId kGroup = 0x0102030405060708;
constexpr Call kCall{Operation::broadcast, 128, 6};

RankSet sample_ranks() { return RankSet::of(std::vector<Rank>{4, 5, 6, 9}); }
NodeEntry sample_entry() { return {"n1", sample_ranks(), 4, 12}; }
Address sample_address() { return {"::1", 4242}; }

TEST(golden, step_messages) {
  const auto pin = [](View name, const AnyMessage &sample) { expect_golden("step", name, sample); };
  const Error error{MUSTER_ERR_MISMATCH, "no"};
  pin("Join", step::Join{1, 3, 16, sample_entry(), sample_address(), "7.0", 258});
  pin("Starting", step::Starting{"n1", true});
  pin("Leave", step::Leave{});
  pin("Resume", step::Resume{9, 7, 1, kGroup, 2});
  pin("Acknowledge", step::Acknowledge{9});
  pin("EndOfLink", step::EndOfLink{});
  pin("ClockProbe", health::ClockProbe{9, 7});
  pin("Locate", step::Locate{2});
  pin("Located", step::Located{2, sample_address(), {{3, {"h", 1}}}});
  pin("Located.gone", step::Located{2, std::nullopt});
  pin("Unreachable", step::Unreachable{2, "why"});
  pin("Gather", exchange::Gather{kGroup, 9, kCall, 5, error, "parts", 3, 1});
  pin("Result", exchange::Broadcast{kGroup, 9, error, "parts"});
  pin("Want", kvs::FetchRequest{health::prefixed(health::KeySpace::roster)});
  pin("Found", kvs::FetchReply{health::prefixed(health::KeySpace::user, "key"), "a\0b"sv});
  pin("Ask", step::RpcRequest{9, step::Method::peek, "key", "value"});
  pin("Answer", step::RpcResponse{9, error, "value"});
  pin("Abort", health::RankAbort{5, -2, "why"});
  pin("Broken", health::AgentFailed{"why"});
  const health::Wait wait{{kGroup, 9, "k"},
                          "fence",
                          RankSet::below(4),
                          RankSet::below(2),
                          health::WaitKind::one_round,
                          7,
                          RankSet::below(1)};
  pin("Report",
      health::Report{RankSet::below(1),
                     {wait},
                     {{5, 256, 9}},
                     {{kGroup, 4, 5, 9}},
                     RankSet::below(3),
                     {1, 2, std::nullopt},
                     {{5, health::RankState::broken, 7, 256, health::Library::framework, false, 2}},
                     {4, 8},
                     true,
                     9,
                     3});
  const exchange::Segment segment{{kGroup, 9, 2, 1}, true, share(encode(exchange::Run{5, 3, "s"}))};
  pin("Segment", segment);
  pin("UpwardSegment", exchange::UpwardSegment{segment});
  pin("Collect", exchange::Collect{kGroup, 9, 2, 1});
  pin("FetchCancel", kvs::FetchCancel{"k"});
  pin("HasRelatives", step::HasRelatives{});
  pin("AgentsLost", health::AgentsLost{RankSet::below(3)});
  pin("Watch", health::Watch{true});
  pin("Take", muster::stacks::Take{9, wire::stacks::Depth::summary});
  pin("Taken", muster::stacks::Taken{9});
  pin("Hello", muster::spawn::Hello{2});
  pin("Started", muster::spawn::Started{"7.1", {sample_entry()}});
  pin("End", muster::spawn::End{3});
  pin("Roll", health::PollRequest{9});
  pin("Present", health::PollReply{9, RankSet::below(1), RankSet::below(2), {{kGroup, 7}}});
  pin("Doomed", health::WaitFailed{wait.id, error});
  pin("Offer", netselect::Candidates{{"a", "b"}, {"n", "g"}, 1, {2, 3, 4}});
  pin("Seek", netselect::ProbeRequest{{"a"}, 1});
  pin("Missed", netselect::ProbeResult{{"a"}});
  pin("Meeting", netselect::Selection{error, 1, "h", {"a"}, {"n", "g"}, {2, 3, 4}});
  pin("Listening", step::Listening{sample_address()});
  pin("Neighbours", step::Neighbours{{{1, sample_address()}}});
  pin("Notice", step::Notice{"why"});
}

TEST(golden, pmix_messages) {
  using namespace pmix;
  const auto pin = [](View name, const auto &sample) { expect_golden("pmix", name, sample); };
  pin("Record", pmix::Record{"k", Encoding::fixed, "v", 9, true, true});
  pin("GetRequest", GetRequest{5, "k", 1000});
  pin("CancelRequest", CancelRequest{kGroup, 9});
  pin("Event", AnyMessage(Event{-200, 5, Encoding::fixed, "i"}));
  pin("RanksLost", AnyMessage(RanksLost{RankSet::below(4)}));
  pin("Operations", std::vector{Operation::pmix_fence, Operation::connect, Operation::disconnect,
                                Operation::group_construct, Operation::group_destruct});
  pin("Methods",
      std::vector{step::Method::await_name, step::Method::pmix_get, step::Method::cancel_round});
}

TEST(golden, records_and_enums_inside_step_messages) {
  using step::Method;
  expect_golden("step", "Part", Part{5, "part"});
  expect_golden("step", "Entry", Entry{"space", "key", "value"});
  expect_golden("step", "Roster", Roster{sample_entry()});
  expect_golden("step", "Choice", exchange::SplitArguments{1, -2, 3, 4, 5});
  expect_golden("step", "Operations",
                std::vector{Operation::fence, Operation::allgather, Operation::broadcast,
                            Operation::split, Operation::ring, Operation::peer_addresses,
                            Operation::nccl_id, Operation::allreduce});
  expect_golden("step", "Verbs",
                std::vector{step::Method::publish, step::Method::peek, step::Method::publish_name,
                            step::Method::lookup_name, step::Method::unpublish_name});
}

TEST(golden, status_replies) {
  using namespace status;
  const status::Wait wait{"w", 9, RankSet::below(4), RankSet::below(3), RankSet::below(2), true};
  expect_golden(
      "step", "Status",
      Step{{1, 3}, "7.0", 16, 2, {wait}, {{"n1", RankSet::below(1), State::stopped}}, true});
  expect_golden("step", "States",
                std::vector{State::ended, State::no_agent, State::no_answer, State::stopped,
                            State::never_joined, State::waiting, State::running});
}

TEST(golden, local_requests) {
  using namespace local;
  const auto pin = [](View name, const Request &sample) { expect_golden("local", name, sample); };
  pin("Put", Put{kGroup, 9, true, {"space", "key", "value"}});
  pin("Fence", Fence{kGroup});
  pin("OpenTable", OpenTable{kGroup});
  pin("Exchange", Exchange{kGroup, kCall, "part"});
  pin("Split", Split{kGroup, 1, -2, 3});
  pin("Release", Release{kGroup});
  pin("Publish", Publish{"key", "value"});
  pin("Fetch", Fetch{"key", -1});
  pin("Describe", Describe{});
  pin("GetToken", GetToken{kGroup, 9, 5, 6});
  pin("Abort", Abort{-2, "why"});
  pin("Exiting", Exiting{3});
}

TEST(golden, local_greetings_and_answers) {
  using namespace local;
  using Action = Variable::Action;
  expect_golden("local", "Hello", Hello{kMagic, {1, 3}, Purpose::launch, 5});
  expect_golden("local", "Purposes", std::vector{Purpose::native, Purpose::pmi, Purpose::launch});
  expect_golden("local", "Welcome",
                Welcome{1, "7.0", 16, 2, 3, sample_ranks(), "::1", {6000, 6100}});
  expect_golden("local", "Hello.gpus", Hello{kMagic, {1, 3}, Purpose::launch, 5, {2, "g"}});
  expect_golden("local", "Welcome.turn",
                Welcome{1, "7.0", 16, 2, 3, sample_ranks(), "::1", {6000, 6100}, {7, 3}});
  expect_golden(
      "local", "Variables",
      Variables{
          {Action::set, "A", "1"}, {Action::set_if_absent, "B", "2"}, {Action::unset_prefix, "C"}});
  expect_golden("local", "Membership", Membership{kGroup, {6, 5}});
  expect_golden("local", "Fault", Error{MUSTER_ERR_MISMATCH, "no"});
}

TEST(golden, daemon_configs_and_control_messages) {
  using namespace wire::launch;
  expect_golden("launch", "HubBrief", HubConfig{{1, 3}, "secret", "stats=on", true, {"n1"}});
  expect_golden("launch", "AgentBrief",
                AgentConfig{{1, 3},
                            "secret",
                            "stats=on",
                            sample_address(),
                            "sock",
                            "7.0",
                            2,
                            3,
                            16,
                            sample_entry(),
                            true,
                            {{"A", "1"}},
                            "g"});
  expect_golden("launch", "Ending", HubRequest{-2});
  expect_golden("launch", "TaskExit", TaskExit{3, 0x100});
}

}  // namespace
}  // namespace muster::test::wire_test
