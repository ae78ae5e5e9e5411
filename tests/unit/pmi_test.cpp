// PMI-1 and PMI-2: their text, the process mapping, and whole conversations with a fake step.
#include "proto/pmi/pmi1.hpp"
#include "step/process_mapping.hpp"
#include "tests/unit/fake_step.hpp"

namespace muster::test::pmi_test {
namespace {

using namespace pmi;

// `body` with PMI-2's length prefix.
Bytes framed(View body) { return str_format("{:<6}{}", body.size(), body); }

TEST(pmi_text, commands_are_formatted_to_the_exact_expected_bytes) {
  EXPECT_EQ(format_v1({{"cmd", "put"}, {"key", "k"}, {"value", ""}}), "cmd=put key=k value=\n");
  EXPECT_EQ(format_v2({{"cmd", "c"}}, {{"value", ";a;;"}}), "20    cmd=c;value=;;a;;;;;");
}

void expect_round_trip(size_t (Command::*parse)(View), View message, View key, View value) {
  note_case(message);
  Command command;
  for (size_t size = 0; size < message.size(); ++size) {
    EXPECT_EQ((command.*parse)(message.substr(0, size)), 0);
  }
  const Bytes stream = Bytes(message) + Bytes(message);
  for (size_t size = message.size(); size <= stream.size(); ++size) {
    EXPECT_EQ((command.*parse)(View(stream).substr(0, size)), message.size());
    EXPECT_EQ(command.name(), "put");
    EXPECT_EQ(command.find("key"), key);
    EXPECT_EQ(command.find("value"), value);
  }
}

TEST(pmi_text, version_1_round_trips_wherever_the_input_is_split) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    const Bytes key = random.text(random.between(1, 10), "ab=;");
    const Bytes value = random.text(random.below(30), "ab=; \t\xff");
    expect_round_trip(&Command::parse_v1,
                      format_v1({{"cmd", "put"}, {"key", key}, {"value", value}}), key, value);
  }
}

TEST(pmi_text, version_2_round_trips_wherever_the_input_is_split) {
  Random random;
  for (int trial = 0; trial < 100; ++trial) {
    const Bytes key = random.text(random.below(20), "a=;");
    const Bytes value = random.text(random.below(30), "a=;; \n\xff");
    expect_round_trip(&Command::parse_v2,
                      format_v2({{"cmd", "put"}, {"key", key}, {"value", value}}), key, value);
  }
}

TEST(pmi_text, commands_with_other_spacing_or_field_order_are_parsed) {
  expect_round_trip(&Command::parse_v1, "cmd=put  value=v   key=k \n", "k", "v");
  expect_round_trip(&Command::parse_v1, "mcmd=put\nkey=a b\nvalue=c d\nendcmd\n", "a b", "c d");
  expect_round_trip(&Command::parse_v2, "    22cmd=put;key=k;value=v;", "k", "v");
}

TEST(pmi_text, a_command_of_random_bytes_is_consumed_exactly_to_its_end) {
  Random random;
  Command command;
  for (int trial = 0; trial < 2000; ++trial) {
    const Bytes noise = random.text(random.below(40), "cmd=; \0"sv);
    note_case(noise);
    const Bytes first = "x" + noise + "\n";
    const Bytes second = framed(noise);
    EXPECT_EQ(command.parse_v1(first + noise), first.size());
    EXPECT_EQ(command.parse_v2(second + noise), second.size());
  }
}

TEST(pmi_text, an_overlong_command_or_a_bad_length_is_refused) {
  Command command;
  EXPECT_EQ(command.parse_v1(Bytes(65535, 'x')), 0);
  EXPECT_REFUSED(command.parse_v1(Bytes(65536, 'x')), MUSTER_ERR_LIMIT,
                 "a PMI command is longer than 65536 bytes");
  EXPECT_REFUSED(command.parse_v2("-1    cmd=x;"), MUSTER_ERR_PROTOCOL,
                 R"("-1    " is not a PMI-2 length)");
}

std::optional<std::string> mapping_of(const Placement &placement, size_t longest = 1023) {
  return step::process_mapping({roster_of(placement), static_cast<uint32_t>(placement.size())},
                               longest);
}

Placement placement_in(View mapping) {
  const std::vector<View> words = split(mapping, "(,)");
  EXPECT_EQ(words.at(0), "vector");
  const auto number = [&](size_t at) { return parse_number<uint32_t>(words.at(at)).value(); };
  Placement placement;
  for (size_t at = 1; at < words.size(); at += 3) {
    for (uint32_t node = 0; node < number(at + 1); ++node) {
      placement.insert(placement.end(), number(at + 2), number(at) + node);
    }
  }
  return placement;
}

TEST(process_mapping, has_the_usual_text_for_each_distribution) {
  EXPECT_EQ(mapping_of({0}), "(vector,(0,1,1))");
  EXPECT_EQ(mapping_of(plane(4096, 512, 8)), "(vector,(0,512,8))");
  EXPECT_EQ(mapping_of(plane(6, 3, 1)), "(vector,(0,3,1),(0,3,1))");
  EXPECT_EQ(mapping_of(plane(6, 2, 2)), "(vector,(0,2,2),(0,1,2))");
  EXPECT_EQ(mapping_of({0, 0, 1, 1, 2}), "(vector,(0,2,2),(2,1,1))");
  EXPECT_EQ(mapping_of({2, 0, 1, 1}), "(vector,(2,1,1),(0,1,1),(1,1,2))");
}

TEST(process_mapping, decodes_to_the_layout_or_is_absent) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const Placement placement = any_placement(random);
    const std::string mapping = mapping_of(placement).value();
    EXPECT_EQ(placement_in(mapping), placement);
    EXPECT_EQ(mapping_of(placement, mapping.size()), mapping);
    EXPECT_EQ(mapping_of(placement, mapping.size() - 1), std::nullopt);
    EXPECT_EQ(mapping_of(placement, random.below(mapping.size())), std::nullopt);
  }
}

// One rank's PMI_FD.
class Connection : public io::Client {
 public:
  Connection(FakeStep &step, Service &service, Rank rank)
      : step_(step), protocol_(service, *this, rank) {}

  // Writes `bytes`, lets the step settle, and returns the replies that are not yet read.
  Bytes talk(View bytes = {}) {
    input_ += bytes;
    for (;;) {
      step_.settle();
      const size_t used = input_.empty() ? 0 : protocol_.serve(input_);
      if (used == 0) return std::exchange(output_, {});
      input_.erase(0, used);
    }
  }

  // Like talk(), for one PMI-2 request and at most one reply, both without a length prefix.
  Bytes ask(View body = {}) {
    const Bytes reply = talk(body.empty() ? "" : framed(body));
    if (reply.empty()) return {};
    EXPECT_EQ(reply, framed(reply.substr(6)));
    return reply.substr(6);
  }

 private:
  void hang_up() override {}
  void send(View head, SharedBytes tail, Fd /*attached*/) override {
    output_ += head;
    if (tail) output_ += *tail;
  }

  FakeStep &step_;
  Pmi1 protocol_;
  Bytes input_;
  Bytes output_;
};

struct Job {
  Job(int version, const wire::Roster &roster) : step(roster, 2, random) {
    for (NodeId node = 0; node < roster.size(); ++node) services.emplace_back(step.node(node));
    for (Rank rank = 0; rank < step.size(); ++rank) {
      ranks.emplace_back(step, services[step.node_of(rank).identity().id], rank);
      EXPECT_EQ(ranks[rank].talk(str_format("cmd=init pmi_version={} pmi_subversion=0\n", version)),
                str_format("cmd=response_to_init rc=0 pmi_version={} pmi_subversion={}\n", version,
                           version == 1 ? 1 : 0));
    }
  }
  explicit Job(int version) : Job(version, roster_of({0, 0, 1})) {}

  Connection &operator[](Rank rank) { return ranks.at(rank); }

  // Sends `request` from every rank, and checks that none gets a reply before the last has sent.
  void collectively(View request, View reply) {
    for (Rank rank = 1; rank < step.size(); ++rank) EXPECT_EQ(ranks[rank].talk(request), "");
    EXPECT_EQ(ranks[0].talk(request), reply);
    for (Rank rank = 1; rank < step.size(); ++rank) EXPECT_EQ(ranks[rank].talk(), reply);
  }
  void barrier() { collectively("cmd=barrier_in\n", "cmd=barrier_out rc=0\n"); }
  void fence() { collectively(framed("cmd=kvs-fence;"), framed("cmd=kvs-fence-response;rc=0;")); }

  Random random;
  FakeStep step;
  std::deque<Service> services;
  std::deque<Connection> ranks;
};

// Ranks 0 and 1 run one program, and rank 2 another.
wire::Roster heterogeneous() {
  wire::Roster roster = roster_of({0, 0, 1});
  roster[0].component_size = 2;
  roster[1].component_start = 2;
  roster[1].component_size = 1;
  return roster;
}

Bytes refusal(View reply, View message) {
  return str_format("cmd={} rc=1 info=fail msg={}\n", reply, message);
}

constexpr View kPutDone = "cmd=put_result rc=0\n";

TEST(pmi1, queries_about_the_job_get_the_right_replies) {
  Job job(1, heterogeneous());
  EXPECT_EQ(job[0].talk("cmd=get_maxes\n"),
            "cmd=maxes rc=0 kvsname_max=256 keylen_max=64 vallen_max=1024\n");
  EXPECT_EQ(job[0].talk("cmd=get_my_kvsname\n"), "cmd=my_kvsname rc=0 kvsname=7.0\n");
  EXPECT_EQ(job[0].talk("cmd=get_universe_size\n"), "cmd=universe_size rc=0 size=3\n");
  EXPECT_EQ(job[0].talk("cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=0\n");
  EXPECT_EQ(job[2].talk("cmd=get_appnum\n"), "cmd=appnum rc=0 appnum=1\n");
  EXPECT_EQ(job[1].talk("cmd=get kvsname=7.0 key=PMI_process_mapping\n"),
            "cmd=get_result rc=0 value=(vector,(0,1,2),(1,1,1))\n");
  EXPECT_EQ(job[0].talk("cmd=finalize\n"), "cmd=finalize_ack rc=0\n");
}

TEST(pmi1, a_mapping_that_is_too_long_is_absent) {
  Job job(1, roster_of(plane(300, 2, 1)));
  EXPECT_EQ(job[0].talk("cmd=get kvsname=7.0 key=PMI_process_mapping\n"),
            refusal("get_result", "key_not_found"));
}

TEST(pmi1, a_put_is_visible_after_the_barrier) {
  Job job(1);
  EXPECT_EQ(job[0].talk("cmd=put kvsname=7.0 key=k value=a b=c;\n"), kPutDone);
  EXPECT_EQ(job[0].talk("cmd=get kvsname=7.0 key=k\n"), refusal("get_result", "key_not_found"));
  job.barrier();
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0 key=k\n"), "cmd=get_result rc=0 value=a b=c;\n");
}

TEST(pmi1, the_advertised_maximum_round_trips_and_more_is_refused) {
  Job job(1);
  const Bytes key(64, 'k');
  const Bytes value(1024, 'v');
  EXPECT_EQ(job[0].talk(str_format("cmd=put key={} value={}\n", key, value)), kPutDone);
  EXPECT_EQ(job[0].talk(str_format("cmd=put key={} value=x{}\n", key, value)),
            refusal("put_result", "the_value_has_1025_bytes,_and_PMI_allows_1024"));
  EXPECT_EQ(job[0].talk(str_format("cmd=put key={}x value=v\n", key)),
            refusal("put_result", "the_key_has_65_bytes,_and_PMI_allows_64"));
  job.barrier();
  EXPECT_EQ(job[2].talk(str_format("cmd=get key={}\n", key)),
            str_format("cmd=get_result rc=0 value={}\n", value));
}

TEST(pmi1, shares_the_native_store_but_never_truncates_a_value) {
  Job job(1);
  job.step.node(0).hooks().serve_pending = [&](Rank rank) {
    if (rank != 0) return;
    job.step.node(0).put(kWorld, 0, {{"", "plain"}, "v"});
    job.step.node(0).put(kWorld, 0, {{"", "lines"}, "a\nb"});
    job.step.node(0).put(kWorld, 0, {{"", "long"}, Bytes(1025, 'v')});
  };
  job.barrier();
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0 key=plain\n"), "cmd=get_result rc=0 value=v\n");
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0 key=lines\n"),
            refusal("get_result", "the_value_has_bytes_that_PMI_cannot_carry"));
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0 key=long\n"),
            refusal("get_result", "the_value_has_1025_bytes,_and_PMI_allows_1024"));
}

TEST(pmi1, a_named_key_space_is_created_listed_and_destroyed) {
  Job job(1);
  EXPECT_EQ(job[1].talk("cmd=create_kvs\n"), "cmd=newkvs rc=0 kvsname=7.0-1-1\n");
  EXPECT_EQ(job[1].talk("cmd=put kvsname=7.0-1-1 key=k value=named\n"), kPutDone);
  EXPECT_EQ(job[1].talk("cmd=put kvsname=7.0 key=k value=own\n"), kPutDone);
  job.barrier();
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0-1-1 key=k\n"), "cmd=get_result rc=0 value=named\n");

  const Bytes first = job[2].talk("cmd=getbyidx kvsname=7.0-1-1 idx=0\n");
  Command listed;
  listed.parse_v1(first);
  const View next = listed.need("nextidx");
  EXPECT_EQ(first, str_format("cmd=getbyidx_results rc=0 nextidx={} key=k val=named\n", next));
  EXPECT_EQ(job[2].talk(str_format("cmd=getbyidx kvsname=7.0-1-1 idx={}\n", next)),
            "cmd=getbyidx_results rc=-2 reason=no_more_keyvals\n");

  EXPECT_EQ(job[0].talk("cmd=destroy_kvs kvsname=7.0-1-1\n"), "cmd=kvs_destroyed rc=0\n");
  EXPECT_EQ(job[0].talk("cmd=destroy_kvs kvsname=7.0\n"),
            refusal("kvs_destroyed", "the_step's_own_key_space_cannot_be_destroyed"));
  job.barrier();
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0-1-1 key=k\n"), refusal("get_result", "key_not_found"));
  EXPECT_EQ(job[2].talk("cmd=get kvsname=7.0 key=k\n"), "cmd=get_result rc=0 value=own\n");
}

TEST(pmi1, a_name_is_published_looked_up_and_unpublished) {
  Job job(1);
  EXPECT_EQ(job[0].talk("cmd=publish_name service=s port=p\n"),
            "cmd=publish_result rc=0 info=ok\n");
  EXPECT_EQ(job[1].talk("cmd=publish_name service=s port=q\n"),
            refusal("publish_result", R"(the_name_"s"_is_already_published)"));
  EXPECT_EQ(job[2].talk("cmd=lookup_name service=s\n"), "cmd=lookup_result rc=0 info=ok port=p\n");
  EXPECT_EQ(job[0].talk("cmd=unpublish_name service=s\n"), "cmd=unpublish_result rc=0 info=ok\n");
  EXPECT_EQ(job[2].talk("cmd=lookup_name service=s\n"),
            refusal("lookup_result", R"(the_name_"s"_is_not_published)"));
}

TEST(pmi1, pipelined_requests_are_answered_in_order) {
  Job job(1, roster_of({0, 1}));
  EXPECT_EQ(job[0].talk("cmd=put key=k value=v\ncmd=barrier_in\ncmd=get key=k\n\ncmd=fin"),
            kPutDone);
  EXPECT_EQ(job[1].talk("cmd=barrier_in\n"), "cmd=barrier_out rc=0\n");
  EXPECT_EQ(job[0].talk("alize\n"),
            "cmd=barrier_out rc=0\ncmd=get_result rc=0 value=v\ncmd=finalize_ack rc=0\n");
}

TEST(pmi1, a_bad_or_unsupported_command_is_refused_and_the_connection_stays_usable) {
  Job job(1);
  EXPECT_EQ(job[0].talk("cmd=dance\n"), refusal("error", R"(unknown_command_"dance")"));
  EXPECT_EQ(job[0].talk("cmd=put key=k\n"), refusal("put_result", "the_command_has_no_value"));
  EXPECT_EQ(job[0].talk("cmd=put key= value=v\n"), refusal("put_result", "the_key_is_empty"));
  EXPECT_EQ(job[0].talk("cmd=init pmi_version=3\n"),
            refusal("response_to_init", R"(muster_speaks_PMI_1_and_2,_not_"3")"));
  EXPECT_EQ(job[0].talk("mcmd=spawn\ntotspawns=2\nspawnssofar=1\nendcmd\n"), "");
  EXPECT_EQ(job[0].talk("mcmd=spawn\ntotspawns=2\nspawnssofar=2\nendcmd\n"),
            refusal("spawn_result", "it_asks_for_no_process"));
}

TEST(pmi1, an_abort_ends_the_step_with_its_code) {
  Job job(1);
  EXPECT_EQ(job[2].talk("cmd=abort exitcode=9 message=out of luck\n"), "");
  job.step.pass(1s);
  EXPECT_EQ(job.step.said, {"rank 2 on n1 aborted with code 9: out of luck"});
  EXPECT_EQ(job.step.exit_codes, {9});
}

TEST(pmi1, a_connection_can_close_while_its_request_is_pending) {
  Job job(1, roster_of({0, 1}));
  auto closing = std::make_unique<Connection>(job.step, job.services[0], 0);
  EXPECT_EQ(closing->talk("cmd=barrier_in\n"), "");
  closing.reset();
  EXPECT_EQ(job[1].talk("cmd=barrier_in\n"), "cmd=barrier_out rc=0\n");
  EXPECT_EQ(job[0].talk(), "");
}

TEST(pmi2, queries_about_the_job_get_the_right_replies) {
  Job job(2, heterogeneous());
  EXPECT_EQ(job[2].ask("cmd=fullinit;pmijobid=7.0;pmirank=2;threaded=FALSE;"),
            "cmd=fullinit-response;rc=0;pmi-version=2;pmi-subversion=0;rank=2;size=3;appnum=1;"
            "debugged=FALSE;pmiverbose=FALSE;");
  EXPECT_EQ(job[0].ask("cmd=job-getid;"), "cmd=job-getid-response;rc=0;jobid=7.0;");
  EXPECT_EQ(job[0].ask("cmd=info-getjobattr;key=universeSize;"),
            "cmd=info-getjobattr-response;rc=0;found=TRUE;value=3;");
  EXPECT_EQ(job[0].ask("cmd=info-getjobattr;key=PMI_process_mapping;"),
            "cmd=info-getjobattr-response;rc=0;found=TRUE;value=(vector,(0,1,2),(1,1,1));");
  EXPECT_EQ(job[0].ask("cmd=info-getjobattr;key=other;"),
            "cmd=info-getjobattr-response;rc=0;found=FALSE;");
}

TEST(pmi2, the_advertised_maximum_round_trips_and_more_is_refused) {
  Job job(2);
  for (const Bytes &escaped : {Bytes(1024, 'v'), Bytes(2048, ';'), Bytes()}) {
    EXPECT_EQ(job[0].ask(str_format("cmd=kvs-put;key=k;value={};", escaped)),
              "cmd=kvs-put-response;rc=0;");
    EXPECT_EQ(job[0].ask(str_format("cmd=kvs-put;key=k;value={};", Bytes(1025, 'v'))),
              "cmd=kvs-put-response;rc=1;errmsg=the value has 1025 bytes, and PMI allows 1024;");
    job.fence();
    EXPECT_EQ(job[2].ask("cmd=kvs-get;jobid=any;srcid=-1;key=k;"),
              str_format("cmd=kvs-get-response;rc=0;found=TRUE;value={};", escaped));
  }
  EXPECT_EQ(job[2].ask("cmd=kvs-get;key=absent;"), "cmd=kvs-get-response;rc=0;found=FALSE;");
}

TEST(pmi2, a_node_attribute_stays_on_its_node_and_can_be_waited_for) {
  Job job(2);
  constexpr View kAbsent = "cmd=info-getnodeattr-response;rc=0;found=FALSE;";
  constexpr View kFound = "cmd=info-getnodeattr-response;rc=0;found=TRUE;value=v;";
  EXPECT_EQ(job[1].ask("cmd=info-getnodeattr;key=k;wait=FALSE;"), kAbsent);
  EXPECT_EQ(job[1].ask("cmd=info-getnodeattr;key=k;wait=TRUE;"), "");
  EXPECT_EQ(job[0].ask("cmd=info-putnodeattr;key=k;value=v;"),
            "cmd=info-putnodeattr-response;rc=0;");
  EXPECT_EQ(job[1].ask(), kFound);
  EXPECT_EQ(job[0].ask("cmd=info-getnodeattr;key=k;wait=FALSE;"), kFound);
  EXPECT_EQ(job[2].ask("cmd=info-getnodeattr;key=k;wait=FALSE;"), kAbsent);
}

TEST(pmi2, the_ring_gives_each_rank_its_neighbours) {
  for (const Placement &placement : {Placement{0}, Placement{0, 1}, Placement{1, 0, 2, 0, 1}}) {
    Job job(2, roster_of(placement));
    const uint32_t size = job.step.size();
    std::vector<Bytes> replies(size);
    for (const Rank rank : job.step.shuffled_ranks()) {
      replies[rank] =
          job[rank].ask(str_format("cmd=ring;ring-count=1;ring-left=r{0};ring-right=r{0};", rank));
    }
    for (Rank rank = 0; rank < size; ++rank) {
      EXPECT_EQ(replies[rank] + job[rank].ask(),
                str_format("cmd=ring-response;rc=0;ring-count={};ring-left=r{};ring-right=r{};",
                           rank, (rank + size - 1) % size, (rank + 1) % size));
    }
  }
}

TEST(pmi2, a_name_is_published_looked_up_and_unpublished) {
  Job job(2);
  EXPECT_EQ(job[0].ask("cmd=name-publish;name=s;port=p;"), "cmd=name-publish-response;rc=0;");
  EXPECT_EQ(job[2].ask("cmd=name-lookup;name=s;"),
            "cmd=name-lookup-response;rc=0;found=TRUE;value=p;port=p;");
  EXPECT_EQ(job[0].ask("cmd=name-unpublish;name=s;"), "cmd=name-unpublish-response;rc=0;");
  EXPECT_EQ(job[2].ask("cmd=name-lookup;name=s;"),
            R"(cmd=name-lookup-response;rc=1;errmsg=the name "s" is not published;)");
}

TEST(pmi2, a_tagged_request_does_not_hold_up_other_threads) {
  Job job(2, roster_of({0, 1}));
  EXPECT_EQ(job[0].ask("cmd=kvs-fence;thrid=a;"), "");
  EXPECT_EQ(job[0].ask("cmd=job-getid;thrid=b;"), "cmd=job-getid-response;thrid=b;rc=0;jobid=7.0;");
  EXPECT_EQ(job[0].ask("cmd=kvs-get;thrid=c;"),
            "cmd=kvs-get-response;thrid=c;rc=1;errmsg=the command has no key;");
  EXPECT_EQ(job[1].ask("cmd=kvs-fence;"), "cmd=kvs-fence-response;rc=0;");
  EXPECT_EQ(job[0].ask(), "cmd=kvs-fence-response;thrid=a;rc=0;");
}

TEST(pmi2, untagged_pipelined_requests_are_answered_in_order) {
  Job job(2, roster_of({0, 1}));
  job.step.node(0).hooks().serve_pending = [&](Rank) {
    job.step.node(0).put(kWorld, 0, {{"", "k"}, "native"});
  };
  EXPECT_EQ(job[0].talk(framed("cmd=kvs-fence;") + framed("cmd=kvs-get;key=k;")), "");
  EXPECT_EQ(job[1].ask("cmd=kvs-fence;"), "cmd=kvs-fence-response;rc=0;");
  EXPECT_EQ(job[0].talk(), framed("cmd=kvs-fence-response;rc=0;") +
                               framed("cmd=kvs-get-response;rc=0;found=TRUE;value=native;"));
}

TEST(pmi2, an_unsupported_command_is_refused_and_the_connection_stays_usable) {
  Job job(2);
  EXPECT_EQ(job[0].ask("cmd=dance;"), R"(cmd=error-response;rc=1;errmsg=unknown command "dance";)");
  for (const View name : {"job-connect", "job-disconnect"}) {
    EXPECT_EQ(job[0].ask(str_format("cmd={};", name)),
              str_format("cmd={}-response;rc=1;errmsg=muster does not connect PMI-2 jobs;", name));
  }
}

TEST(pmi2, a_second_program_can_init_the_same_connection_as_pmi1) {
  Job job(2);
  EXPECT_EQ(job[0].ask("cmd=finalize;"), "cmd=finalize-response;rc=0;");
  EXPECT_EQ(job[0].talk("cmd=init pmi_version=1 pmi_subversion=1\ncmd=get_appnum\n"),
            "cmd=response_to_init rc=0 pmi_version=1 pmi_subversion=1\ncmd=appnum rc=0 appnum=0\n");
}

TEST(pmi2, only_an_abort_of_the_world_ends_the_step) {
  Job job(2);
  EXPECT_EQ(job[0].ask("cmd=abort;isworld=FALSE;msg=just me;"), "");
  job.step.advance(1s);
  EXPECT_EQ(job[2].ask("cmd=abort;isworld=TRUE;msg=a;;b;"), "");
  job.step.node(1).exited(2, {5 << 8});
  job.step.pass(1s);
  EXPECT_EQ(job.step.said, {"rank 2 on n1 aborted with code 5: a;b"});
  EXPECT_EQ(job.step.exit_codes, {5});
}

}  // namespace
}  // namespace muster::test::pmi_test
