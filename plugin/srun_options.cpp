#include "plugin/srun_options.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>

#include "util/fd.hpp"
#include "util/text.hpp"

namespace muster::plugin {
namespace {

// srun's arguments before the user's command. getopt has left optind at the command, and has
// checked them all.
std::vector<std::string> option_words() {
  const Fd file =
      Fd::checked(::open("/proc/self/cmdline", O_RDONLY | O_CLOEXEC), "read srun's options");
  const Bytes line = read_all(file.get());
  std::vector<std::string> words;
  size_t at = line.find('\0') + 1;
  for (int index = 1; index < optind && at < line.size(); ++index) {
    at += words.emplace_back(line.c_str() + at).size() + 1;
  }
  return words;
}

}  // namespace

void SrunOptions::read_environment() {
  if (const char *value = std::getenv("SLURM_MPI_TYPE")) set_long("mpi", value);
  if (const char *value = std::getenv("SLURM_NO_KILL")) set_long("no-kill", value);
  if (const char *value = std::getenv("SLURM_KILL_BAD_EXIT")) set_long("kill-on-bad-exit", value);
}

void SrunOptions::read_command_line() {
  const std::vector<std::string> words = option_words();
  for (size_t at = 0; at < words.size(); ++at) {
    const View word = words[at];
    if (!word.starts_with("--")) {
      if (word.starts_with('-')) set_short(word.substr(1));
    } else if (const size_t equals = word.find('='); equals != View::npos) {
      set_long(word.substr(2, equals - 2), word.substr(equals + 1));
    } else if ((word == "--mpi" || word == "--mp") && at + 1 < words.size()) {
      set_long("mpi", words[++at]);
    } else {
      set_long(word.substr(2), std::nullopt);
    }
  }
}

// `name` may be any abbreviation: getopt has refused those that fit two options.
void SrunOptions::set_long(View name, std::optional<View> value) {
  const auto is = [name](View option) { return !name.empty() && option.starts_with(name); };
  const std::string text = lower(trim(value.value_or("")));
  if (is("mpi") && value) mpi = text;
  if (is("no-kill")) no_kill = text != "off" && text != "no";
  if (is("kill-on-bad-exit")) survives_bad_exit = parse_number<int>(text) == 0;
  if (is("wait-for-children") && name.starts_with("wait-")) waits_for_children = true;
  if (is("pty")) pty = true;
}

// Options without a value can be bundled, and the rest of the word is the last one's value.
void SrunOptions::set_short(View letters) {
  const size_t last = letters.find_first_not_of("EHlOQsuvXZ");
  if (last == View::npos) return;
  if (letters[last] == 'k') set_long("no-kill", letters.substr(last + 1));
  if (letters[last] == 'K') set_long("kill-on-bad-exit", letters.substr(last + 1));
}

}  // namespace muster::plugin
