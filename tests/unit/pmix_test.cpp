// The PMIx server: its codec, and whole conversations with a fake step.
#include "proto/pmix/client.hpp"
#include "proto/pmix/session.hpp"
#include "tests/unit/fake_step.hpp"
#include "tests/unit/pmix_client.hpp"
#include "wire/open_mpi_ports.hpp"

namespace muster::test::pmix_test {
namespace {

using namespace pmix;

// ---- The codec ----

std::string packed(Encoding encoding, Type type, int64_t number) {
  return to_hex(Packer(encoding).number(type, number).bytes());
}

TEST(pmix_codec, integers_have_the_bytes_that_libpmix_writes) {
  EXPECT_EQ(packed(Encoding::compact, Type::int32, 1), "02");
  EXPECT_EQ(packed(Encoding::compact, Type::status, -46), "5b");
  EXPECT_EQ(packed(Encoding::compact, Type::rank, kWildcardRank), "feffffff0f");
  EXPECT_EQ(packed(Encoding::compact, Type::size, -1), "ffffffffffffffffff");
  EXPECT_EQ(packed(Encoding::compact, Type::pid, 300), "0eac02");
  EXPECT_EQ(packed(Encoding::fixed, Type::status, -46), "ffffffd2");
  EXPECT_EQ(packed(Encoding::fixed, Type::size, 5), "000f0000000000000005");
}

TEST(pmix_codec, integers_of_every_size_round_trip_in_both_encodings) {
  Random random;
  for (const Encoding encoding : {Encoding::compact, Encoding::fixed}) {
    for (int shift = 0; shift < 64; ++shift) {
      const int64_t number = static_cast<int64_t>(random.next()) >> shift;
      for (const Type type : {Type::int64, Type::size}) {
        const Bytes bytes = Packer(encoding).number(type, number).take();
        Unpacker in(bytes, encoding);
        EXPECT_EQ(in.number(type), number);
        EXPECT(in.done());
      }
    }
  }
}

TEST(pmix_codec, false_counts_deep_nesting_and_unknown_types_are_refused) {
  const auto error_of = [](const Bytes &bytes) {
    return ERROR_OF(Unpacker(bytes, Encoding::compact).value());
  };
  Packer nested(Encoding::compact);
  for (int depth = 0; depth < 100000; ++depth) nested.type(Type::value);
  EXPECT_EQ(error_of(nested.take()).message, "values are nested over 32 deep");
  for (const Type element : {Type::string, Type::uint8, Type::array}) {
    Packer array(Encoding::compact);
    array.type(Type::array).type(element).number(Type::size, INT64_MAX);
    EXPECT_EQ(error_of(array.take()).message, "a message ends too early");
  }
  EXPECT_EQ(error_of("\3\4ab").message, "a string has no end");
  EXPECT_EQ(error_of("\x7f"),
            Error{MUSTER_ERR_UNSUPPORTED, "muster does not know values of type 127"});
}

TEST(pmix_ports, only_a_connection_whose_other_side_can_be_in_the_step_is_allowed) {
  const auto allows = [](View key, View value) { return !needs_another_step(key, value, 4); };
  EXPECT(allows("muster.7.0.0:99:accept", "muster.7.0.0:muster.7.0.1"));
  EXPECT(allows("muster.7.0.0:99:connect", "muster.7.0.2"));
  EXPECT(allows("my.service:connect", "some.text"));
  EXPECT(!allows("muster.7.1.0:99:connect", "muster.7.0.2"));
  EXPECT(!allows("muster.7.0.0:99:accept", "muster.7.0.*:4"));
  EXPECT(!allows("12.0:99:accept", "12.*:muster.7.0:4"));
}

// ---- Conversations ----

// A client that has done its PMIx_Init.
class Program : public io::Client {
 public:
  Program(FakeStep &step, Service &service, Rank rank) : rank_(rank), session_(service, *this) {
    EXPECT(session_.serve(pmix_greeting(rank, "5.0.8", "v41")) > 0);
    const Tag tag = request(command(0));
    step.settle();
    job_data_size = replies_.at(tag).size();
  }
  ~Program() override { session_.on_closed(); }

  void send(View head, SharedBytes tail, Fd /*attached*/) override {
    const Bytes message = Bytes(head) + (tail ? *tail : "");
    if (const auto frame = peek_request(message)) replies_[frame->tag] = frame->body;
  }
  void hang_up() override {}

  static Packer command(int64_t number) {
    return Packer(Encoding::compact).item().number(Type::command, number);
  }

  Tag request(const Packer &body) {
    EXPECT(session_.serve(pmix_request(++tag_, body.bytes())) > 0);
    return tag_;
  }

  // Nothing while there is no reply.
  std::optional<int64_t> status(Tag tag) const {
    if (!replies_.contains(tag)) return std::nullopt;
    return Unpacker(replies_.at(tag), Encoding::compact).item().number(Type::status);
  }

  void commit(View key, View text) {
    Packer values(Encoding::compact);
    values.item().string(key).type(Type::string).string(text);
    const Tag tag = request(
        command(2).item().number(Type::scope, 3).item().number(Type::byte, 1).blob(values.bytes()));
    EXPECT_EQ(status(tag), 0);
  }

  Tag fence(bool collects = true, int timeout_s = 0) {
    Packer out = command(3).list(1).proc({"muster.7.0", kWildcardRank}).list(2);
    out.info("pmix.collect").type(Type::boolean).number(Type::boolean, collects ? 1 : 0);
    return request(out.info("pmix.timeout").type(Type::integer).number(Type::integer, timeout_s));
  }

  // As libpmix does, it asks only for what it has not been sent.
  std::string get(FakeStep &step, Rank rank, const std::string &key) {
    if (cache_.contains({rank, key})) return cache_.at({rank, key});
    ++requests;
    const Tag tag = request(command(4)
                                .item()
                                .string("muster.7.0")
                                .item()
                                .number(Type::rank, rank)
                                .list(0)
                                .item()
                                .string(key));
    step.settle();
    Unpacker in(replies_.at(tag), Encoding::compact);
    EXPECT_EQ(in.item().number(Type::status), 0);
    while (!in.done()) {
      Unpacker values(in.item().blob(), Encoding::compact);
      for (const Rank owner = values.item().proc().rank; !values.done(); ++values_received) {
        const std::string name(values.item().key());
        cache_[{owner, name}] = values.value().text().value_or("");
      }
    }
    return cache_.at({rank, key});
  }

  Rank rank() const { return rank_; }

  size_t job_data_size = 0;
  size_t requests = 0;
  size_t values_received = 0;

 private:
  Rank rank_;
  Tag tag_ = 99;
  std::map<Tag, Bytes> replies_;
  std::map<std::pair<Rank, std::string>, std::string> cache_;
  Session session_;
};

struct Job {
  Job(const Placement &placement, Random &random)
      : placement(placement), step(placement, random.between(1, 3), random) {
    for (const NodeId node : placement) services.try_emplace(node, step.node(node), Settings());
  }

  void start(Rank rank) {
    programs.erase(rank);
    programs.try_emplace(rank, step, services.at(placement[rank]), rank);
  }
  void start_all() {
    for (Rank rank = 0; rank < step.size(); ++rank) start(rank);
  }

  // Each rank commits "PREFIX RANK", and all fence.
  void exchange(View key, View prefix, bool collects = true) {
    std::map<Rank, Tag> tags;
    for (auto &[rank, program] : programs) {
      program.commit(key, str_format("{} {}", prefix, rank));
      tags[rank] = program.fence(collects);
    }
    step.pass(1ms);
    for (const auto &[rank, tag] : tags) EXPECT_EQ(programs.at(rank).status(tag), 0);
  }

  Placement placement;
  FakeStep step;
  std::map<NodeId, Service> services;
  std::map<Rank, Program> programs;
};

TEST(pmix, a_client_that_reads_few_ranks_gets_only_those_and_one_that_reads_all_asks_seldom) {
  Random random;
  Job job(plane(128, 8, 16), random);
  job.start_all();
  Program &sparse = job.programs.at(0);
  Program &dense = job.programs.at(1);
  for (const std::string key : {"a", "b", "c"}) {
    job.exchange(key, key);
    for (Rank rank = 10; rank < 128; rank += 20)
      EXPECT_EQ(sparse.get(job.step, rank, key), str_format("{} {}", key, rank));
    for (const Rank rank : job.step.shuffled_ranks()) {
      if (rank != 1) EXPECT_EQ(dense.get(job.step, rank, key), str_format("{} {}", key, rank));
    }
  }
  EXPECT_EQ(sparse.values_received, 3 * 6);
  EXPECT_EQ(dense.values_received, 3 * 127);
  EXPECT_EQ(dense.requests, 3 * 8);
}

TEST(pmix, nothing_is_sent_ahead_once_a_rank_has_changed_a_value) {
  Random random;
  Job job(plane(32, 4, 8), random);
  job.start_all();
  Program &reader = job.programs.at(0);
  job.exchange("k", "first");
  job.exchange("k", "second");
  for (Rank rank = 1; rank < 16; ++rank) reader.get(job.step, rank, "k");
  job.exchange("k", "third");
  EXPECT_EQ(reader.get(job.step, 31, "k"), "third 31");
}

TEST(pmix, a_second_program_sees_new_values_even_if_its_fence_collects_nothing) {
  Random random;
  Job job(plane(4, 2, 2), random);
  for (const View program : {"first", "second"}) {
    job.start_all();
    job.exchange("address", program, false);
    EXPECT_EQ(job.programs.at(0).get(job.step, 3, "address"), str_format("{} 3", program));
  }
}

TEST(pmix, programs_that_die_in_a_fence_leave_nothing_for_the_next_programs_fence) {
  for (uint64_t trial = 0; trial < 50; ++trial) {
    note_case(str_format("trial {}", trial));
    Random random(trial);
    Job job(any_placement(random), random);
    job.start_all();
    for (auto &[rank, program] : job.programs) {
      program.commit("address", "old");
      if (rank > 0 && random.one_in(2)) program.fence();
    }
    job.step.deliver_some();
    job.start_all();
    job.exchange("address", "new");
    job.step.pass(1ms);
    const Rank last = job.step.size() - 1;
    if (last > 0)
      EXPECT_EQ(job.programs.at(0).get(job.step, last, "address"), str_format("new {}", last));
  }
}

// Ranks arrive at random times, and try again after each timeout.
TEST(pmix, a_fence_with_timeouts_succeeds_for_all_ranks_or_for_none) {
  size_t timeouts = 0;
  for (uint64_t trial = 0; trial < 20; ++trial) {
    note_case(str_format("trial {}", trial));
    Random random(trial);
    Job job(any_placement(random), random);
    job.start_all();
    std::map<Rank, Tag> open;
    std::map<Rank, int> successes;
    for (int turn = 0; turn < 300; ++turn) {
      for (const Rank rank : job.step.shuffled_ranks()) {
        Program &program = job.programs.at(rank);
        if (!open.contains(rank)) {
          if (random.one_in(2)) open[rank] = program.fence(true, 1);
        } else if (const auto status = program.status(open[rank])) {
          EXPECT(*status == 0 || *status == -24);
          *status == 0 ? ++successes[rank] : ++timeouts;
          open.erase(rank);
        }
      }
      // Messages are always faster than the two seconds that a root has to answer.
      turn % 4 == 0 ? job.step.settle() : job.step.deliver_some();
      job.step.advance(Duration(random.below(400)));
    }
    job.step.pass(5s);
    for (const auto &[rank, tag] : open)
      successes[rank] += job.programs.at(rank).status(tag) == 0 ? 1 : 0;
    for (Rank rank = 0; rank < job.step.size(); ++rank) EXPECT_EQ(successes[rank], successes[0]);
    EXPECT_EQ(job.step.exit_codes.size(), 0);
  }
  EXPECT(timeouts > 100);
}

TEST(pmix, a_rank_whose_fence_has_timed_out_is_not_reported_as_waiting) {
  Random random;
  Job job(plane(2, 2, 1), random);
  job.start_all();
  for (auto &[rank, program] : job.programs) {
    const Tag tag = program.fence(true, 1);
    job.step.pass(100s);
    EXPECT_EQ(program.status(tag), -24);
  }
  EXPECT_EQ(job.step.said.size(), 0);
}

TEST(pmix, the_job_data_of_16384_ranks_is_no_larger_than_that_of_16) {
  const auto size_at = [](uint32_t ranks) {
    Random random;
    Job job(plane(ranks, ranks / 8, 8), random);
    job.start(0);
    return job.programs.at(0).job_data_size;
  };
  EXPECT(size_at(16384) <= size_at(16));
}

TEST(pmix, an_unknown_command_is_refused_once_on_stderr_and_a_malformed_one_closes_the_connection) {
  Random random;
  Job job(plane(2, 2, 1), random);
  job.start_all();
  for (auto &[rank, program] : job.programs) {
    EXPECT_EQ(program.status(program.request(Program::command(99))), -47);
    job.step.settle();
  }
  EXPECT_EQ(job.step.said,
            {"rank 0 on n0 is refused a PMIx request: muster does not serve command 99"});
  EXPECT_REFUSED(job.programs.at(0).request(Program::command(3).item().number(Type::size, 1000)),
                 MUSTER_ERR_PROTOCOL, "a list claims 1000 elements");
}

}  // namespace
}  // namespace muster::test::pmix_test
