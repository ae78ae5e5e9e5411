// The parts that stand alone: the tree, sets of ranks, settings, reductions and the rendezvous.
#include <cstdlib>
#include <set>

#include "tests/unit/test.hpp"
#include "util/rank_set.hpp"
#include "util/settings.hpp"
#include "util/tree.hpp"
#include "wire/rendezvous.hpp"

namespace muster::test::base_test {
namespace {

TEST(tree, every_position_but_the_root_is_the_child_of_its_parent_only) {
  Random random;
  for (int trial = 0; trial < 200; ++trial) {
    const Tree tree{random.between(1, 300), random.between(1, 40)};
    EXPECT_EQ(tree.parent(0), std::nullopt);
    uint32_t next_child = 1;
    for (uint32_t position = 0; position < tree.size; ++position) {
      const auto [begin, end] = tree.children(position);
      EXPECT_EQ(begin, next_child);
      EXPECT_EQ(end - begin, std::min(tree.fanout, tree.size - begin));
      for (; next_child < end; ++next_child) EXPECT_EQ(tree.parent(next_child), position);
    }
    EXPECT_EQ(next_child, tree.size);
  }
}

TEST(tree, the_parents_in_a_double_tree_match_its_children) {
  for (uint32_t size = kSmallestDoubleTree; size < 70; ++size) {
    size_t children = 0;
    for (uint32_t position = 0; position < size; ++position) {
      const auto in_each_tree = double_tree_children(position, size);
      for (const size_t tree : {0, 1}) {
        for (const uint32_t child : in_each_tree.at(tree))
          EXPECT_EQ(double_tree_parents(child, size).at(tree), position);
        children += in_each_tree.at(tree).size();
      }
    }
    EXPECT_EQ(children, 2 * (size - 1));
  }
}

TEST(tree, a_far_position_does_not_wrap_around) {
  const Tree tree{1 << 24, 4096};
  EXPECT_EQ(tree.children(1 << 20).begin, tree.size);
  EXPECT_EQ(tree.children(1 << 20).end, tree.size);
}

std::set<Rank> some_ranks(Random &random) {
  std::set<Rank> ranks;
  for (uint32_t left = random.below(60); left > 0; --left) ranks.insert(random.below(50));
  return ranks;
}

RankSet added_in_any_order(const std::set<Rank> &ranks, Random &random) {
  std::vector<Rank> order(ranks.begin(), ranks.end());
  random.shuffle(order);
  RankSet set;
  for (const Rank rank : order) set.add(rank);
  return set;
}

void expect_same(const RankSet &set, const std::set<Rank> &model) {
  const std::vector<Rank> listed(model.begin(), model.end());
  EXPECT_EQ(set.list(), listed);
  EXPECT_EQ(set, RankSet::of(listed));
  EXPECT_EQ(set.size(), model.size());
  EXPECT_EQ(set.empty(), model.empty());
  EXPECT_EQ(ERROR_OF(set.validate()), Error());
  for (Rank rank = 0; rank <= 50; ++rank) EXPECT_EQ(set.contains(rank), model.contains(rank));
}

TEST(rank_set, behaves_as_a_plain_set) {
  Random random;
  for (int trial = 0; trial < 300; ++trial) {
    const std::set<Rank> a = some_ranks(random);
    const std::set<Rank> b = some_ranks(random);
    std::set<Rank> either = b;
    std::set<Rank> both;
    std::set<Rank> only_a;
    for (const Rank rank : a) {
      either.insert(rank);
      (b.contains(rank) ? both : only_a).insert(rank);
    }
    RankSet set = added_in_any_order(a, random);
    const RankSet other = added_in_any_order(b, random);
    expect_same(set, a);
    expect_same(set.within(other), both);
    expect_same(set.without(other), only_a);
    set.add(other);
    expect_same(set, either);
  }
}

TEST(rank_set, is_shown_as_ranges) {
  const RankSet set = RankSet::of(std::vector<Rank>{7, 2, 0, 1, 3, 3, 9, 10});
  EXPECT_EQ(set.text(), "0-3,7,9-10");
  EXPECT_EQ(set.text(3), "0-3,7,9-10");
  EXPECT_EQ(set.text(2), "0-3,7,...");
  EXPECT_EQ(set.front(), 0);
  EXPECT_EQ(set.back(), 10);
  EXPECT_EQ(RankSet::below(131072).text(), "0-131071");
  EXPECT_EQ(RankSet::below(0).text(), "");
}

Settings typed(View pairs) {
  note_case(pairs);
  Settings settings;
  settings.apply(pairs, "--muster");
  return settings;
}

TEST(settings, have_the_documented_defaults) {
  const Settings documented = typed(
      "fanout=16,warn=60,timeout=none,on-failure=end,env=torch,torch-store=off,interface=auto,"
      "ports=auto,"
      "stats=off,grace=30,pmi=auto");
  EXPECT_EQ(documented, Settings());
  for (const View nothing : {"", "  ", ",", "\"\"", "\n"}) EXPECT_EQ(typed(nothing), Settings());
}

TEST(settings, take_any_spacing_case_and_quotes) {
  Settings expected;
  expected.fanout = 8;
  expected.timeout = 2min;
  for (const View pairs : {"fanout=8,timeout=120", "fanout=8 timeout=2m", "FANOUT=8, Timeout=2M",
                           " fanout = 8 , timeout = 2 min ", "\"fanout=8,timeout=2m\"",
                           "fanout='8' timeout=\"2 minutes\"", ",fanout=8,,timeout=2:00,",
                           "fanout=8\ttimeout=2m\r\n", "fanout=3,timeout=2m,fanout=8"}) {
    EXPECT_EQ(typed(pairs), expected);
  }
}

TEST(settings, take_times_in_the_usual_forms) {
  const std::vector<std::pair<View, Duration>> times{
      {"90", 90s},         {"90s", 90s},    {"2m", 120s},      {"1:30", 90s},
      {"1m30s", 90s},      {"1m 30s", 90s}, {"1.5 h", 90min},  {"01:02:03", 3723s},
      {"250ms", 250ms},    {"0.25", 250ms}, {"2 days", 48h},   {"0.0001", 1ms},
      {"1-00:00:00", 24h}, {"2-3", 51h},    {"0-1:30", 90min}, {"1-0:0:01", 86401s}};
  for (const auto &[text, time] : times)
    EXPECT_EQ(typed(str_format("timeout={}", text)).timeout, time);
  for (const View never : {"none", "Off", "never", "0", "UNLIMITED", "infinite", "-1"}) {
    EXPECT_EQ(typed(str_format("warn={}", never)).warn, std::nullopt);
  }
  for (const View wrong :
       {"", "-1", "m", "2x", "1 30", "1m30", "1:", ":30", "1:2:3:4", "1.2.3", "nan", "inf", "1e3",
        "99999d", "1-", "1-2-3", "1-2h", "1-1:2:3:4", "-1:00"}) {
    note_case(wrong);
    EXPECT_EQ(parse_duration(wrong), std::nullopt);
  }
}

TEST(settings, take_lists_joined_by_plus_comma_or_blank) {
  for (const View pairs : {"env=torch+vw", "env=torch,vw", "env=VW, Torch", "env=torch + vw",
                           "env=torch,vw,stats=on", "stats=on env='torch vw'"}) {
    EXPECT_EQ(typed(pairs).frameworks, Settings::kTorch | Settings::kVw);
  }
  EXPECT_EQ(typed("env=None").frameworks, 0);
  EXPECT_EQ(typed("interface=ib0+eth*").interface, "ib0,eth*");
  EXPECT_EQ(typed("interface=auto+").interface, "");
  EXPECT_EQ(typed("interface=IB0, eth1, stats=on").interface, "IB0,eth1");
  for (const View pairs :
       {"interface=^lo,docker0", "interface=^lo+^docker0", "interface=^ lo docker0"}) {
    EXPECT_EQ(typed(pairs).interface, "^lo,docker0");
  }
  EXPECT_EQ(typed("interface=10.1.0.0/16+fd00::/8").interface, "10.1.0.0/16,fd00::/8");
  for (const View wrong : {"^", "ib0,^lo", "^^^lo", "10.1.0.0/33", "10.1/16", "ib0/8", "::/"}) {
    note_case(wrong);
    EXPECT_EQ(ERROR_OF(typed(str_format("interface={}", wrong))).code, MUSTER_ERR_ARGUMENT);
  }
}

TEST(settings, too_few_ports_for_the_frameworks_are_refused) {
  for (const View enough : {"env=paddle", "ports=6000,env=none", "ports=6000,env=vw",
                            "ports=6000-6002", "ports=6000-6004,env=paddle"}) {
    typed(enough).check_port_count();
  }
  EXPECT_REFUSED(typed("ports=6000-6003,env=paddle").check_port_count(), MUSTER_ERR_ARGUMENT,
                 "ports=6000-6003 has 4 ports, but with env=paddle a node needs at least 5; "
                 "widen the range, or set env=none");
  EXPECT_EQ(ERROR_OF(typed("ports=6000-6001").check_port_count()).code, MUSTER_ERR_ARGUMENT);
}

TEST(subnet, contains_the_addresses_with_its_prefix) {
  const auto contains = [](View subnet, const std::string &host) {
    return Subnet::parse(subnet).value().contains(host);
  };
  EXPECT(contains("10.1.0.0/16", "10.1.255.3"));
  EXPECT(contains("10.1.2.3/15", "10.0.0.1"));
  EXPECT(!contains("10.1.2.3/15", "10.2.0.1"));
  EXPECT(contains("10.1.2.3", "10.1.2.3"));
  EXPECT(!contains("10.1.2.3", "10.1.2.2"));
  EXPECT(contains("fd00::/8", "fdab::1"));
  EXPECT(!contains("fd00::/8", "fc00::1"));
  EXPECT(!contains("0.0.0.0/0", "::1"));
}

TEST(text, printable_keeps_utf8_and_escapes_controls_and_invalid_bytes) {
  for (const View kept : {"naïve", "日本語", "\U0001f600", "\u00a0"})
    EXPECT_EQ(printable(kept), kept);
  EXPECT_EQ(printable("\x1b[2J\n\x7f"), R"(\x1b[2J\n\x7f)");
  EXPECT_EQ(printable("\x9b \xc2\x9b"), R"(\x9b \xc2\x9b)");
  EXPECT_EQ(printable("\xc0\xaf \xe0\x80\xaf"), R"(\xc0\xaf \xe0\x80\xaf)");
  EXPECT_EQ(printable("\xed\xa0\x80 \xf4\x90\x80\x80"), R"(\xed\xa0\x80 \xf4\x90\x80\x80)");
  EXPECT_EQ(printable("\xff \xe6z \xe6\x97"), R"(\xff \xe6z \xe6\x97)");
  EXPECT_EQ(printable("日本語", 4), "日本...");
}

TEST(settings, take_switches_and_port_ranges) {
  for (const View yes : {"stats=on", "stats=YES", "stats=true", "stats=1"})
    EXPECT(typed(yes).stats);
  EXPECT(!typed("stats=on,stats=No").stats);
  EXPECT(typed("torch_store=on").torch_store);
  EXPECT(typed("ON_FAILURE=Continue").on_failure == Settings::OnFailure::carry_on);
  for (const View pairs : {"ports=6000-6100", "ports=6000:6100", "ports = 6000 - 6100"}) {
    EXPECT(typed(pairs).ports == PortRange{6000, 6100});
  }
  EXPECT(typed("ports=6000").ports == PortRange{6000, 6000});
}

TEST(settings, read_back_their_own_text) {
  Random random;
  const auto some_time = [&]() -> std::optional<Duration> {
    if (random.one_in(4)) return std::nullopt;
    return Duration(random.between(1, 100000)) * (random.one_in(2) ? 1 : 1000);
  };
  for (int trial = 0; trial < 200; ++trial) {
    Settings settings;
    settings.fanout = random.between(1, 4096);
    settings.warn = some_time();
    settings.timeout = some_time();
    if (random.one_in(2)) settings.on_failure = Settings::OnFailure::carry_on;
    settings.frameworks = static_cast<uint8_t>(random.below(8));
    settings.grace = some_time().value_or(0s);
    if (random.one_in(2)) settings.pmi = Settings::Pmi::port;
    settings.torch_store = random.one_in(2);
    settings.stats = random.one_in(2);
    if (random.one_in(2)) settings.interface = "ib0,eth*";
    if (random.one_in(2))
      settings.ports = {static_cast<uint16_t>(random.between(1024, 65535)), 65535};
    EXPECT_EQ(typed(settings.text()), settings);
  }
}

TEST(settings, reach_the_daemons_of_an_earlier_or_a_later_release) {
  EXPECT_EQ(typed("fanout=16,stats=on").text(), "stats=on");
  EXPECT_EQ(Settings::from("fanout=3,of-a-later-release=a+b,stats=on"), typed("fanout=3,stats=on"));
}

TEST(settings, a_refusal_says_what_is_right_and_changes_nothing) {
  const std::vector<std::pair<View, View>> refusals{
      {"fanout=0", R"(fanout cannot be "0"; it takes a number from 1 to 4096)"},
      {"fanout=4097", R"(fanout cannot be "4097"; it takes a number from 1 to 4096)"},
      {"fanout=", R"(fanout cannot be ""; it takes a number from 1 to 4096)"},
      {"warn=soon",
       R"(warn cannot be "soon"; it takes a time such as 90, 30s, 2m or 1-00:00:00, or none)"},
      {"on-failure=retry", R"(on-failure cannot be "retry"; it takes end or continue)"},
      {"env=torch,jax",
       R"(env cannot be "torch,jax"; it takes none, or torch, paddle and vw joined with +)"},
      {"ports=80-90",
       R"(ports cannot be "80-90"; it takes auto, or a range within 1024-65535 such as 60000-61000)"},
      {"stats", "stats needs a value: write stats=VALUE, which is on or off"},
      {"interface=ib0+stats", "stats needs a value: write stats=VALUE, which is on or off"},
      {"interface=ib0'+",
       R"(interface cannot be "ib0'+"; it takes auto, or a list such as ib0+eth*+10.1.0.0/16, or ^ and those to avoid)"},
      {"interface=ib0,stats", "stats needs a value: write stats=VALUE, which is on or off"}};
  for (const auto &[mistake, advice] : refusals) {
    const std::string pairs = str_format("timeout=5,{}", mistake);
    note_case(pairs);
    Settings settings;
    EXPECT_REFUSED(settings.apply(pairs, "--muster"), MUSTER_ERR_ARGUMENT,
                   str_format("--muster: {}", advice));
    EXPECT_EQ(settings, Settings());
  }
}

TEST(settings, an_unknown_name_is_answered_with_the_known_ones) {
  for (const View pairs : {"fanuot=4", "fanuot", "stats=on,fanuot=4"}) {
    const Error error = ERROR_OF(typed(pairs));
    EXPECT_EQ(error.code, MUSTER_ERR_ARGUMENT);
    EXPECT(error.message.starts_with(
        R"(--muster: there is no setting "fanuot"; the settings are fanout, warn, timeout, )"));
  }
}

TEST(settings, pmi_fanout_may_be_wider_than_the_setting) {
  Settings settings;
  for (const auto &[width, fanout] : {std::pair(" 5 ", 5U), std::pair("8192", 4096U)}) {
    ::setenv("PMI_FANOUT", width, 1);
    settings.apply_pmi_fanout();
    EXPECT_EQ(settings.fanout, fanout);
  }
  ::setenv("PMI_FANOUT", "wide", 1);
  EXPECT_REFUSED(settings.apply_pmi_fanout(), MUSTER_ERR_ARGUMENT,
                 R"(PMI_FANOUT: fanout cannot be "wide"; it takes a number from 1 to 4096)");
}

TEST(rendezvous, has_a_fixed_text) {
  constexpr View kText = "1/4242/00ff2f/stats=on,interface=a/b";
  const auto parsed = wire::Rendezvous::parse(kText);
  EXPECT_EQ(parsed.port, 4242);
  EXPECT_EQ(parsed.secret, "\0\xff/"sv);
  EXPECT_EQ(parsed.settings, "stats=on,interface=a/b");
  EXPECT_EQ(parsed.text(), kText);
}

TEST(rendezvous, a_refusal_never_shows_the_secret) {
  for (const View text :
       {"", "1", "1/4242/00ff", "1/70000/00ff/s", "1/4242/00f/s", "1/4242/zz/s"}) {
    note_case(text);
    EXPECT_REFUSED(wire::Rendezvous::parse(text), MUSTER_ERR_PROTOCOL,
                   "SLURM_MUSTER_RENDEZVOUS is malformed");
  }
  EXPECT_REFUSED(wire::Rendezvous::parse("9/4242/00ff/s"), MUSTER_ERR_VERSION,
                 "srun's plugin writes version 9 of SLURM_MUSTER_RENDEZVOUS, but "
                 "muster " MUSTER_VERSION " here reads 1");
}

}  // namespace
}  // namespace muster::test::base_test
