#include "doctor/slurm_conf.hpp"

#include <utility>

#include "base/failure.hpp"
#include "doctor/files.hpp"

namespace muster::doctor {
namespace {

constexpr View kBlanks = " \t\r\v\f";

// Appends `line` without its comment and its escapes. True if the next line continues it.
bool append_line(std::string &whole, View line) {
  for (size_t at = 0; at < line.size() && line[at] != '#'; ++at) {
    if (line[at] == '\\') {
      const size_t next = line.find_first_not_of(kBlanks, ++at);
      if (next == View::npos || (next > at && line[next] == '#')) return true;
    }
    whole += line[at];
  }
  return false;
}

std::vector<std::string> logical_lines(View text) {
  std::vector<std::string> lines;
  bool continued = false;
  for (const View line : lines_of(text)) {
    if (!continued) lines.emplace_back();
    continued = append_line(lines.back(), line);
  }
  return lines;
}

// Takes the value from the front of `rest`.
View take_value(View &rest) {
  rest = trim(rest);
  const size_t closing = rest.starts_with('"') ? rest.find('"', 1) : View::npos;
  const bool quoted = closing != View::npos;
  const View word = rest.substr(0, quoted ? closing + 1 : rest.find_first_of(kBlanks));
  rest.remove_prefix(word.size());
  return quoted ? word.substr(1, word.size() - 2) : word;
}

}  // namespace

std::string SlurmConf::value(View name) const {
  const auto found = values_.find(lower(name));
  return found == values_.end() ? "" : found->second;
}

void SlurmConf::read(const std::string &path, unsigned depth) {
  constexpr unsigned kDeepest = 32;
  if (depth > kDeepest) fail(MUSTER_ERR_LIMIT, "{} includes itself", path);
  for (const std::string &line : logical_lines(read_file(path))) {
    const std::vector<View> words = split(line, kBlanks);
    if (words.size() < 2 || lower(words[0]) != "include") {
      read_pairs(line);
    } else if (words[1].find('*') == View::npos) {  // Slurm expands no wildcard here
      read(beside(path, with_cluster_name(std::string(words[1]))), depth + 1);
    }
  }
}

void SlurmConf::read_pairs(View line) {
  for (size_t equals = 0; (equals = line.find('=')) != View::npos;) {
    const std::string name = lower(trim(line.substr(0, equals)));
    line.remove_prefix(equals + 1);
    values_[name] = take_value(line);
  }
}

std::string SlurmConf::with_cluster_name(std::string path) const {
  const std::string name = lower(value("ClusterName"));
  for (size_t at = 0; (at = path.find("%c", at)) != View::npos; at += name.size()) {
    path.replace(at, 2, name);
  }
  return path;
}

}  // namespace muster::doctor
