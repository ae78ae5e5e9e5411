#include "cli/doctor/plugstack.hpp"

#include <glob.h>

#include "cli/doctor/files.hpp"
#include "util/error.hpp"

namespace muster::doctor {
namespace {

using Words = std::vector<View>;

constexpr View kByteOrderMark = "\xef\xbb\xbf";
constexpr const char *kUnixEnds = "save the file with Unix line ends";

std::vector<std::string> matches(const std::string &pattern) {
  glob_t found{};
  ::glob(pattern.c_str(), 0, nullptr, &found);
  std::vector<std::string> paths(found.gl_pathv, found.gl_pathv + found.gl_pathc);
  ::globfree(&found);
  return paths;
}

// The fix that would make Slurm read the line as it was meant. Empty if the line needs none.
std::string fix_for(const Words &words) {
  if (words[0].starts_with(kByteOrderMark)) return "save the file without a byte order mark";
  if (words[0] != "optional" && words[0] != "required" && words[0] != "include") {
    return "start the line with `optional`, `required` or `include`, in lower case, and a space";
  }
  if (words.size() < 2) return "put the path on the same line";
  if (words[1].ends_with('\r')) return kUnixEnds;
  if (words.back() == "\\") return "put it all on one line";
  if (words[1].find_first_of("\"'") != View::npos) return "write the path without quotes";
  if (words[0] != "include" && words[1].ends_with("mpi_muster.so")) {
    return "name spank_muster.so here; Slurm finds mpi_muster.so through PluginDir";
  }
  return "";
}

void read_into(Plugstack &stack, const std::string &path, unsigned depth) {
  constexpr unsigned kDeepest = 32;
  if (depth > kDeepest) fail(MUSTER_ERR_LIMIT, "{} includes itself", path);
  if (!exists(path)) return;
  stack.files.push_back(path);
  const Bytes text = read_file(path);
  if (text.find('\0') != View::npos) {
    stack.misparses.push_back({str_format("{} is not plain text", path), "save it as UTF-8"});
  } else if (trim(text).find('\r') != View::npos && trim(text).find('\n') == View::npos) {
    stack.misparses.push_back({str_format("to Slurm, {} is one long line", path), kUnixEnds});
    return;
  }
  size_t number = 0;
  for (const View whole : lines_of(text)) {
    const std::string place = str_format("{}:{}", path, ++number);
    const View line = whole.substr(0, whole.find('#'));
    const Words words = split(line, " \t");
    if (words.empty()) continue;
    const bool includes = lower(words[0]).find("include") != View::npos;
    if (!includes && line.find("_muster") == View::npos) continue;
    if (const std::string fix = fix_for(words); !fix.empty()) {
      stack.misparses.push_back({str_format("{}: Slurm misreads {}", place, quote(line)), fix});
    } else if (includes) {
      for (const std::string &file : matches(relative_to(path, words[1]))) {
        read_into(stack, file, depth + 1);
      }
    } else if (words[1].find("spank_muster") != View::npos) {
      stack.lines.push_back({place, words[0] == "required", std::string(words[1]),
                             join({words.begin() + 2, words.end()}, " ")});
    }
  }
}

}  // namespace

Plugstack Plugstack::read(const std::string &path) {
  Plugstack stack;
  read_into(stack, path, 0);
  return stack;
}

}  // namespace muster::doctor
