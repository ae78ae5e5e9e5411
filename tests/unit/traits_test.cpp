// What muster reads from a task's command.
#include "launch/traits.hpp"

#include "tests/unit/test.hpp"
#include "wire/launch.hpp"

namespace muster::test::traits_test {
namespace {

using namespace wire::launch;
using launch::Argv;

uint32_t traits(const Argv &words, bool is_only_task = false, bool on_terminal = false) {
  note_case(join(words, " "));
  return launch::traits_of({words, is_only_task, on_terminal}, launch::OwnEnvironment());
}

uint32_t traits_of_script(const std::string &text, bool is_only_task = false) {
  return traits({"bash", "-o", "pipefail", "-ec", text}, is_only_task);
}

TEST(shell_words, are_split_at_operators_but_not_inside_quotes_or_comments) {
  std::vector<std::string> commands;
  for (const Argv &words : launch::split_commands(
           "a 'b; c' \"d\\\"\"\\\n e 2>&1 && f#g|h # i; j\r\nk=$(l m); 'unclosed")) {
    commands.push_back(join(words, "/"));
  }
  EXPECT_EQ(join(commands, ", "), "a/b; c/d\"/e/2>&1, f#g, h, k=$, l/m, unclosed");
}

TEST(traits, a_launcher_is_found_behind_wrappers_and_set_up_commands) {
  EXPECT_EQ(traits({"/usr/bin/hydra_pmi_proxy", "--control-port", "n1:1"}), kNotRanks);
  EXPECT_EQ(traits({"env", "A=b/c", "nice", "-n", "5", "mpirun.openmpi", "./app"}), kNotRanks);
  EXPECT_EQ(traits_of_script("module load x; cd /tmp && A=1 exec mpiexec ./app"), kNotRanks);
  EXPECT_EQ(traits_of_script("sh -c 'mpiexec ./app'"), kNotRanks);
}

TEST(traits, a_launcher_among_other_commands_counts_only_in_a_single_task) {
  const std::string script = "if [ -n \"$A\" ]; then ./app; else mpirun ./app; fi";
  EXPECT_EQ(traits_of_script(script), 0);
  EXPECT_EQ(traits_of_script(script, true), kMayRunLauncher);
}

TEST(traits, a_launcher_that_is_mentioned_but_not_run_is_ignored) {
  EXPECT_EQ(traits({"./app", "mpirun"}, true), 0);
  EXPECT_EQ(traits({"env", "true", "mpirun"}, true), 0);
  EXPECT_EQ(traits({"./mpirun_test"}, true), 0);
  EXPECT_EQ(traits_of_script("which mpirun # mpirun\n./app", true), 0);
  EXPECT_EQ(traits({}), 0);
}

TEST(traits, a_task_is_standalone_only_if_every_torchrun_in_it_is_standalone) {
  constexpr uint32_t kAlone = kRunsTorchrun | kTorchrunAlone;
  EXPECT_EQ(traits({"torchrun", "--nnodes", "1", "a.py"}), kAlone);
  EXPECT_EQ(traits({"python", "-m", "torch.distributed.run", "--standalone", "a.py"}),
            kAlone | kMentionsStandalone);
  EXPECT_EQ(traits({"torchrun", "--nnodes=10", "a.py", "--nnodes=1"}), kRunsTorchrun);
  EXPECT_EQ(traits_of_script("torchrun --standalone a.py || torchrun --master_addr=n1 a.py"),
            kRunsTorchrun | kMentionsStandalone | kMentionsMasterAddr);
}

TEST(traits, a_rendezvous_of_the_users_own_needs_the_exact_node_count) {
  EXPECT_EQ(traits({"torchrun", "--rdzv_backend=c10d", "--rdzv-endpoint=n1:29400", "a.py"}),
            kRunsTorchrun | kNeedsExactNodeCount);
  EXPECT_EQ(traits({"torchrun", "--rdzv-endpoint", "localhost:0", "a.py"}),
            kRunsTorchrun | kNeedsExactNodeCount | kTorchrunAlone);
  EXPECT_EQ(traits_of_script("./app --nodes=$PET_NNODES"), kNeedsExactNodeCount);
}

TEST(traits, only_a_container_tool_leaves_the_network) {
  EXPECT_EQ(traits({"unshare", "-rn", "./app"}), kLeavesNetwork);
  EXPECT_EQ(traits_of_script("apptainer exec --net a.sif ./app"), kLeavesNetwork);
  EXPECT_EQ(traits({"unshare", "--mount", "./app"}), 0);
  EXPECT_EQ(traits({"./app", "-n", "--net"}), 0);
}

TEST(traits, a_shell_is_interactive_only_on_a_terminal_and_with_nothing_to_run) {
  EXPECT_EQ(traits({"/bin/bash", "--rcfile", "rc", "-i"}, false, true), kNotRanks);
  EXPECT_EQ(traits({"bash"}), 0);
  EXPECT_EQ(traits({"bash", "absent.sh"}, true, true), 0);
  EXPECT_EQ(traits({"bash", "-c", "./app"}, false, true), 0);
  EXPECT_EQ(traits({"bash", "-c", "./app"}, true, true), kShellOnTerminal);
}

}  // namespace
}  // namespace muster::test::traits_test
