#include "cli/doctor/slurm_conf.hpp"

#include "cli/doctor/files.hpp"
#include "util/error.hpp"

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

View first_value(View text) {
  const size_t closing = text.starts_with('"') ? text.find('"', 1) : View::npos;
  return closing == View::npos ? text.substr(0, text.find_first_of(kBlanks))
                               : text.substr(1, closing - 1);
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
      read_pair(line);
    } else if (words[1].find('*') == View::npos) {  // Slurm expands no wildcard here
      read(relative_to(path, with_cluster_name(std::string(words[1]))), depth + 1);
    }
  }
}

// Reads only the line's first NAME=VALUE pair. Any further pairs describe a node or a partition.
void SlurmConf::read_pair(View line) {
  const size_t equals = line.find('=');
  if (equals == View::npos) return;
  values_[lower(trim(line.substr(0, equals)))] = first_value(trim(line.substr(equals + 1)));
}

std::string SlurmConf::with_cluster_name(std::string path) const {
  const std::string name = lower(value("ClusterName"));
  for (size_t at = 0; (at = path.find("%c", at)) != View::npos; at += name.size()) {
    path.replace(at, 2, name);
  }
  return path;
}

}  // namespace muster::doctor
