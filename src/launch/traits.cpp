#include "launch/traits.hpp"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <set>

#include "util/limits.hpp"
#include "wire/launch.hpp"

namespace muster::launch {
namespace {

using namespace wire::launch;

constexpr View kLaunchers =
    "mpirun mpiexec orterun prterun oshrun shmemrun mpirun_rsh "
    "orted prted hydra_pmi_proxy hydra_bstrap_proxy pmi_proxy";
constexpr View kTorchruns = "torchrun torch.distributed.run torch.distributed.launch";
constexpr View kShells = "sh bash dash ash ksh mksh zsh csh tcsh fish";
// Programs that run a command given in their arguments.
constexpr View kWrappers =
    "env exec command time timeout nice nohup setsid stdbuf taskset numactl "
    "conda mamba micromamba uv pixi apptainer singularity";
constexpr View kContainerTools = "unshare nsenter bwrap apptainer singularity";
constexpr View kKeywords = "if then elif else fi while until do done ! { }";
// Commands that only prepare for other commands.
constexpr View kSetUpCommands = "cd export unset set source . module ml ulimit umask echo";

constexpr size_t kMostFiles = 16;
constexpr size_t kMostBytes = limits::kMiB;
constexpr int kDeepest = 4;

// Whether `program`'s file name is one of `names`. Distributions add suffixes, as in
// mpirun.openmpi.
bool is_among(View program, View names) {
  const View name = file_name(program);
  const std::vector<View> known = split(names, " ");
  return std::any_of(known.begin(), known.end(), [&](View one) {
    return name == one || (one.starts_with("mpi") && name.starts_with(one) &&
                           name[one.size()] == '.' && !name.ends_with(".py"));
  });
}

bool mentions(View text, View word) { return text.find(word) != View::npos; }

bool is_assignment(View word) { return word.find('=') < word.find('/'); }

// Whether torchrun's arguments ask for a world of its own. --standalone is torchrun's option only
// before the script, which is nearly always a .py file.
bool runs_alone(std::span<const std::string> arguments) {
  View previous;
  for (const std::string &word : arguments) {
    if (word.ends_with(".py")) break;
    if (word == "--standalone" || word == "--nnodes=1" || word == "--nnodes=1:1") return true;
    if (previous == "--nnodes" && (word == "1" || word == "1:1")) return true;
    if (word.ends_with("localhost:0") || word.ends_with("127.0.0.1:0")) return true;
    previous = word;
  }
  return false;
}

// Whether a container tool's arguments ask for a network namespace. Any short option with an n
// counts: a wrong yes only costs the task its concurrent PMI programs.
bool leaves_network(std::span<const std::string> arguments) {
  return std::any_of(arguments.begin(), arguments.end(), [](View word) {
    const bool is_short = word.starts_with('-') && !word.starts_with("--");
    return (is_short && mentions(word, "n")) || word.starts_with("--net") ||
           word == "--unshare-net" || word == "--unshare-all";
  });
}

// async_save with a process makes a group of its own, at a free port.
bool starts_own_store(View source) {
  for (const View variable : {"MASTER_ADDR", "MASTER_PORT"}) {
    for (size_t at = 0; (at = source.find(variable, at)) != View::npos;) {
      at += variable.size();
      const View rest =
          source.substr(std::min(source.find_first_not_of("\"'] ", at), source.size()));
      if (rest.starts_with('=') && !rest.starts_with("==") && mentions(source.substr(at, 2), "]"))
        return true;
    }
  }
  return mentions(source, "tcp://") || mentions(source, "AsyncCheckpointerType.PROCESS");
}

// A shell's first argument that is no option: the text after -c, or else a script's name.
struct ShellOperand {
  explicit ShellOperand(std::span<const std::string> arguments) {
    bool is_value = false;
    for (const std::string &word : arguments) {
      if (std::exchange(is_value, false)) continue;
      if (!word.starts_with('-')) {
        operand = word;
        return;
      }
      const bool is_short = !word.starts_with("--");
      is_text = is_text || (is_short && mentions(word, "c"));
      is_value = is_short ? word.ends_with('o') : word == "--rcfile" || word == "--init-file";
    }
  }

  std::optional<std::string> operand;
  bool is_text = false;
};

class Scanner {
 public:
  explicit Scanner(const Environment &environment) : path_(environment.get("PATH").value_or("")) {}

  void scan_command(std::span<const std::string> words, int depth) {
    while (!words.empty() && (is_assignment(words[0]) || is_among(words[0], kKeywords))) {
      note_mentions(words[0]);
      words = words.subspan(1);
    }
    if (words.empty() || depth > kDeepest) return;
    for (size_t at = 0; at < words.size(); ++at) {
      note_mentions(words[at]);
      if (words[at].ends_with(".py")) note_python(read_file(words[at]));
      if (is_among(words[at], kTorchruns)) note_torchrun(words.subspan(at + 1));
      if (is_among(words[at], kContainerTools) && leaves_network(words.subspan(at + 1))) {
        traits_ |= kLeavesNetwork;
      }
    }
    if (is_among(words[0], kWrappers)) words = unwrapped(words);
    scan_program(words[0], words.subspan(1), depth);
  }

  uint32_t traits(bool is_only_task) const {
    uint32_t traits = traits_;
    if (launchers_ > 0 && others_ == 0) traits |= kNotRanks;
    if (launchers_ > 0 && others_ > 0 && is_only_task) traits |= kMayRunLauncher;
    if (torchruns_ > 0) traits |= kRunsTorchrun;
    if (torchruns_ > 0 && torchruns_alone_ == torchruns_) traits |= kTorchrunAlone;
    return traits;
  }

 private:
  // The wrapped command: the words from the wrapper's first argument that looks like a program.
  // Returns all of `words` if no argument does.
  std::span<const std::string> unwrapped(std::span<const std::string> words) const {
    const auto program = std::find_if(words.begin() + 1, words.end(), [this](const auto &word) {
      if (word.starts_with('-') || is_assignment(word) || is_among(word, kWrappers)) return false;
      if (word.ends_with(".sif")) return false;
      return is_among(word, kLaunchers) || is_among(word, kShells) || find_program(word);
    });
    return program == words.end() ? words : std::span(program, words.end());
  }

  void scan_program(const std::string &program, std::span<const std::string> arguments, int depth) {
    if (is_among(program, kLaunchers)) {
      ++launchers_;
    } else if (is_among(program, kShells)) {
      const ShellOperand shell(arguments);
      const std::string operand = shell.operand.value_or("");
      scan_script(shell.is_text ? operand : read_file(operand), depth);
    } else if (!is_among(program, kSetUpCommands)) {
      scan_file(read_file(find_program(program).value_or("")), depth);
    }
  }

  void scan_file(View contents, int depth) {
    if (mentions(contents, "PMI2_Job_GetRank")) traits_ |= kCallsPmi2GetRank;
    if (contents.starts_with("#!")) {
      const auto interpreter = split(contents.substr(2, contents.find('\n') - 2), " \t\r");
      const auto is_shell = [](View word) { return is_among(word, kShells); };
      if (std::any_of(interpreter.begin(), interpreter.end(), is_shell)) {
        return scan_script(contents, depth);
      }
      note_python(contents);
    }
    ++others_;
  }

  void scan_script(View script, int depth) {
    if (script.empty()) ++others_;
    for (const Argv &command : split_commands(script)) scan_command(command, depth + 1);
  }

  void note_torchrun(std::span<const std::string> arguments) {
    ++torchruns_;
    if (runs_alone(arguments)) ++torchruns_alone_;
  }

  void note_rendezvous(View text) {
    if (mentions(text, "--standalone")) traits_ |= kMentionsStandalone;
    if (mentions(text, "--rdzv") || mentions(text, "PET_NNODES")) traits_ |= kNeedsExactNodeCount;
  }

  void note_mentions(View word) {
    note_rendezvous(word);
    if (mentions(word, "--master-addr") || mentions(word, "--master_addr")) {
      traits_ |= kMentionsMasterAddr;
    }
    if (mentions(word, "_proxy=")) traits_ |= kMentionsProxy;
  }

  void note_python(View source) {
    if (mentions(source, "lightning")) traits_ |= kMentionsLightning;
    note_rendezvous(source);
    if (starts_own_store(source)) traits_ |= kStartsOwnStore;
  }

  std::optional<std::string> find_program(const std::string &name) const {
    const auto can_run = [](const std::string &path) { return ::access(path.c_str(), X_OK) == 0; };
    if (mentions(name, "/")) return can_run(name) ? std::optional(name) : std::nullopt;
    for (const View folder : split(path_, ":")) {
      if (std::string path = str_format("{}/{}", folder, name); can_run(path)) return path;
    }
    return std::nullopt;
  }

  // Returns up to kMostBytes of a regular file. Returns nothing for any other path, for a file that
  // was read before, and after kMostFiles files.
  Bytes read_file(const std::string &path) {
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return {};
    if (files_.size() == kMostFiles || !files_.insert(path).second) return {};
    const Fd file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
    Bytes contents(std::min(static_cast<size_t>(status.st_size), kMostBytes), '\0');
    contents.resize(std::max<ssize_t>(::read(file.get(), contents.data(), contents.size()), 0));
    return contents;
  }

  std::string path_;
  std::set<std::string> files_;
  uint32_t traits_ = 0;
  size_t launchers_ = 0;
  size_t others_ = 0;
  size_t torchruns_ = 0;
  size_t torchruns_alone_ = 0;
};

}  // namespace

uint32_t traits_of(const TaskCommand &command, const Environment &environment) {
  const std::span words(command.words);
  Scanner scanner(environment);
  scanner.scan_command(words, 0);
  uint32_t traits = scanner.traits(command.is_only_task);
  if (command.on_terminal && !words.empty() && is_among(words[0], kShells)) {
    const ShellOperand shell(words.subspan(1));
    if (!shell.operand) traits |= kNotRanks | (command.is_only_task ? kOnlyAnInteractiveShell : 0U);
    if (shell.is_text && command.is_only_task) traits |= kShellOnTerminal;
  }
  return traits;
}

}  // namespace muster::launch
