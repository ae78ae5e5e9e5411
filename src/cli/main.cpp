// The `muster` command: its options and its help. commands.hpp lists what does the work.
#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>

#include "cli/commands.hpp"
#include "cli/count_option.hpp"
#include "util/error.hpp"
#include "util/limits.hpp"
#include "util/settings.hpp"

namespace muster::cli {
namespace {

constexpr int kUsageError = 2;
constexpr unsigned kMostRestarts = 10000;

class Parser : NonCopyable {
 public:
  Parser();

  int run(std::vector<std::string> words);

 private:
  CLI::App *add(const std::string &name, const std::string &summary, std::function<int()> action);
  void add_with_options(const std::string &name, const std::string &summary,
                        Action (*declare)(CLI::App &));
  void add_run();
  void add_writer(const std::string &name, const std::string &summary, decltype(put) *write);
  CLI::App *add_reader(const std::string &name, const std::string &summary, decltype(get) *read);
  void set_program_aside(std::vector<std::string> &words);
  const std::vector<std::string> &program() const;

  CLI::App app_{"Wire-up for the ranks of a parallel job.", "muster"};
  std::function<int()> action_;
  std::vector<std::string> program_;
  RunOptions run_;
  std::string distribution_ = "block";
  unsigned most_restarts_ = 3;
  ReadOptions read_;
  std::optional<std::string> value_;
};

Parser::Parser() {
  app_.set_version_flag("-V,--version", "muster " MUSTER_VERSION);
  app_.require_subcommand(0, 1);
  app_.footer(
      "Examples:\n"
      "  srun --mpi=muster -N4 -n16 muster check\n"
      "  muster run -n 4 ./program\n"
      "  muster run -n 2 sh -c 'muster put k$MUSTER_RANK $$; muster fence; muster get k0'\n\n"
      "`muster SUBCOMMAND --help` says more, and so does muster(1).");
  add_run();
  add_writer("put", "Store a value, for all ranks to get after the next fence", put);
  add("fence", "Wait for all ranks, and make their puts visible", fence);
  add_reader("get", "Print a value; fails at once if the key is absent", get);
  add_writer("publish", "Publish a value once, with no fence", publish);
  add_reader("fetch", "Print a published value, waiting for it if need be", fetch)
      ->add_option("-t,--timeout", read_.timeout, "Give up after this long, such as 30s or 2m")
      ->type_name("TIME");
  add("exec", "Run a program with a fresh PMI_FD, behind a wrapper that has closed or used it",
      [this] { return exec_with_pmi(program()); })
      ->footer("The program and its arguments follow.");
  add("check", "In every task: try the wire-up, and print the layout", check);
  add_with_options("status", "Show who waits for what in your running steps", status);
  add_with_options("stacks", "Show where the ranks of your running steps are", stacks);
  add("retry", "Run a step again when it fails, without a bad node",
      [this] { return retry(program(), most_restarts_); })
      ->footer("srun and its arguments follow.")
      ->add_option("--max", most_restarts_, "How many more times at most (default: 3)")
      ->transform(count_up_to(kMostRestarts, 0));
  add_with_options("bench", "In every task: time allreduce and fence", bench);
  add_with_options("doctor", "Check this installation, and say how to fix it", doctor);
}

CLI::App *Parser::add(const std::string &name, const std::string &summary,
                      std::function<int()> action) {
  return app_.add_subcommand(name, summary)
      ->footer("")
      ->callback([this, action = std::move(action)] { action_ = action; });
}

void Parser::add_with_options(const std::string &name, const std::string &summary,
                              Action (*declare)(CLI::App &)) {
  CLI::App *command = add(name, summary, {});
  command->callback([this, action = declare(*command)] { action_ = action; });
}

void Parser::add_run() {
  CLI::App *command =
      add("run", "Run a program as several ranks on this machine, without Slurm", [this] {
        run_.command = program();
        run_.cyclic = distribution_ == "cyclic";
        return cli::run(run_);
      });
  const CLI::Validator count = count_up_to(limits::kRanks);
  command->add_option("-n,--ntasks", run_.ranks, "How many ranks (default: 1); -np also works")
      ->transform(count);
  command->add_option("-N,--nodes", run_.nodes, "How many agents to spread them over (default: 1)")
      ->transform(count);
  command->add_option("-m,--distribution", distribution_, "How to spread them (default: block)")
      ->transform(CLI::IsMember({"block", "cyclic"}, CLI::ignore_case));
  command->add_option("--muster", run_.settings, "Settings, as for srun")
      ->type_name("NAME=VALUE,...")
      ->allow_extra_args(false);
  command->footer("The program and its arguments follow the options.\n\nSettings:\n" +
                  describe_settings());
}

void Parser::add_writer(const std::string &name, const std::string &summary, decltype(put) *write) {
  CLI::App *command = add(name, summary, [this, write] { return write(read_.key, value_); });
  command->add_option("key", read_.key)->required();
  command->add_option_function<std::string>(
      "value", [this](const std::string &value) { value_ = value; },
      "If left out, it is read from stdin");
}

CLI::App *Parser::add_reader(const std::string &name, const std::string &summary,
                             decltype(get) *read) {
  CLI::App *command = add(name, summary, [this, read] { return read(read_); });
  command->add_option("key", read_.key)->required();
  command->add_flag("-r,--raw", read_.raw, "Add no newline");
  return command;
}

// A program's arguments and a value are the user's text, whatever they look like, and CLI11 would
// take some of them for options or for subcommands.
void Parser::set_program_aside(std::vector<std::string> &words) {
  if (words.size() == 3 && (words[0] == "put" || words[0] == "publish") && words[1] != "--") {
    value_ = words[2];
    words.pop_back();
  }
  if (words.empty() || (words[0] != "run" && words[0] != "exec" && words[0] != "retry")) return;
  const CLI::App *command = app_.get_subcommand(words[0]);
  size_t at = 1;
  while (at < words.size() && words[at].starts_with('-') && words[at] != "--") {
    // mpirun's spelling, which CLI11 would read as -n with the value "p".
    if (words[0] == "run" && (words[at] == "-np" || words[at] == "--np")) words[at] = "-n";
    const CLI::Option *option = command->get_option_no_throw(words[at]);
    at += option != nullptr && option->get_items_expected() > 0 ? 2 : 1;
  }
  const auto program = words.begin() + static_cast<ptrdiff_t>(std::min(at, words.size()));
  program_.assign(program + (program != words.end() && *program == "--" ? 1 : 0), words.end());
  words.erase(program, words.end());
}

const std::vector<std::string> &Parser::program() const {
  if (program_.empty()) throw CLI::RequiredError("A program to run");
  return program_;
}

int Parser::run(std::vector<std::string> words) {
  try {
    set_program_aside(words);
    std::reverse(words.begin(), words.end());
    app_.parse(words);
    if (action_) return action_();
    std::cerr << app_.help();
    return kUsageError;
  } catch (const CLI::Success &request) {
    return app_.exit(request);
  } catch (const CLI::ParseError &error) {
    print_message(str_format("{}; try `muster --help`", printable(error.what())));
    return kUsageError;
  }
}

}  // namespace
}  // namespace muster::cli

int main(int count, char **arguments) {
  using namespace muster;
  int exit_code = 1;
  const Error error = catch_error([&] {
    exit_code = cli::Parser().run({arguments + 1, arguments + count});
  });
  if (error) print_message(error.message);
  return exit_code;
}
