#include "cli/status_search.hpp"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <filesystem>
#include <map>

#include "launch/task_setup.hpp"
#include "process/subprocess.hpp"
#include "util/slurm_lists.hpp"
#include "util/socket.hpp"
#include "util/timeouts.hpp"
#include "wire/frame.hpp"
#include "wire/open_mpi_ports.hpp"

namespace muster::cli {
namespace {

using wire::status::kSocketPrefix;

constexpr size_t kMostRelays = 2;
constexpr View kRelayMark = "status:";

// The names of this host's status sockets, by step. Any user can listen on such a name, so the
// caller must still check each socket's owner.
std::multimap<std::string, std::string> local_status_sockets() {
  const Fd table =
      Fd::checked(::open("/proc/net/unix", O_RDONLY | O_CLOEXEC), "list local sockets");
  const std::string text = read_all(table.get());
  constexpr size_t kFlags = 3;
  constexpr size_t kPath = 7;
  constexpr View kListening = "00010000";
  std::multimap<std::string, std::string> sockets;
  for (const View line : split(text, "\n")) {
    const std::vector<View> columns = split(line, " ");
    if (columns.size() != kPath + 1 || columns[kFlags] != kListening) continue;
    const View name = columns[kPath].substr(1);
    if (!name.starts_with(kSocketPrefix)) continue;
    const View rest = name.substr(kSocketPrefix.size());
    sockets.emplace(rest.substr(0, rest.find('/')), name);
  }
  return sockets;
}

void add_answer(Finding &finding, const Fd &socket, const wire::status::Request &request) {
  const bool answers = send_all(socket.get(), wire::frame(request)) &&
                       wait_ready(socket.get(), POLLIN, timeouts::kStacksFromDaemon);
  const std::optional<Bytes> frame = answers ? wire::receive_frame(socket.get()) : std::nullopt;
  if (!frame) {
    finding.error = "it gives no stacks; it has ended, or runs an older muster";
    return;
  }
  Reader in(*frame);
  finding.error = wire::take<Error>(in).message;
  if (finding.error.empty() && request.depth)
    finding.stacks = wire::decode<std::vector<wire::stacks::Group>>(in.rest());
}

// Returns nothing if the socket is another user's, or has just closed.
std::optional<Finding> ask_status_socket(const std::string &step, const std::string &name,
                                         const wire::status::Request &request) {
  Fd socket;
  if (catch_error([&] { socket = try_connect_local(name); }) || !socket) return std::nullopt;
  set_blocking(socket.get(), true);
  if (peer_credentials(socket).uid != ::geteuid() && ::geteuid() != 0) return std::nullopt;
  if (!wait_ready(socket.get(), POLLIN, timeouts::kStatusFromDaemon)) {
    return Finding{step, "it does not answer; is it suspended?"};
  }
  const std::optional<Bytes> frame = wire::receive_frame(socket.get());
  if (!frame) return std::nullopt;
  Reader in(*frame);
  if (const auto error = wire::take<Error>(in)) return Finding{step, error.message};
  wire::common_version(wire::status::kVersions, "this command",
                       wire::decode<wire::Versions>(in.rest()), "the step's hub");
  Finding finding{step, "", wire::decode<wire::status::Step>(in.rest())};
  if (!request.is_for_status()) add_answer(finding, socket, request);
  return finding;
}

// The ids of the caller's jobs as plain numbers, the form that step names use even in a job array.
std::vector<std::string> own_jobs(const Selection &selection) {
  std::vector<std::string> command{"squeue", "--noheader", "--states=R,S,CG", "--format=%A"};
  if (!selection.job.empty()) command.push_back("--jobs=" + selection.job);
  if (selection.job.empty() || ::geteuid() != 0)
    command.push_back(str_format("--user={}", ::geteuid()));
  return process::lines_from(command);
}

void leave_the_callers_job() {
  launch::OwnEnvironment environment;
  std::vector<std::string> names;
  for (char **entry = environment.entries(); *entry != nullptr; ++entry) {
    const View name = View(*entry).substr(0, View(*entry).find('='));
    if (affects_slurm_requests(name) || name.starts_with("SQUEUE_")) names.emplace_back(name);
  }
  for (const std::string &name : names) environment.unset(name);
}

Findings ask_through_srun(const std::string &job, const std::string &step, View node_list,
                          const wire::status::Request &request) {
  const std::optional<wire::stacks::Depth> depth = request.depth;
  std::vector<std::string> nodes =
      process::lines_from({"scontrol", "show", "hostnames", Bytes(node_list)});
  nodes.resize(std::min(nodes.size(), kMostRelays));
  Findings failure;
  for (const std::string &node : nodes) {
    std::vector<std::string> command{"srun",
                                     "--quiet",
                                     "--jobid=" + job,
                                     "--overlap",
                                     "--nodes=1",
                                     "--ntasks=1",
                                     "--nodelist=" + node,
                                     "--mpi=none",
                                     "--gres=none",
                                     "--job-name=muster-status",
                                     "--chdir=/",
                                     std::filesystem::read_symlink("/proc/self/exe"),
                                     depth ? "stacks" : "status",
                                     "--relay",
                                     step};
    if (depth == wire::stacks::Depth::full) command.emplace_back("--full");
    if (!request.tried_port.empty()) command.push_back("--tried-port=" + request.tried_port);
    const process::Outcome outcome = process::run_command(
        command, timeouts::kStatusThroughSrun + (depth ? timeouts::kStacksFromDaemon : Duration()));
    for (const View line : split(outcome.output, "\n")) {
      if (!line.starts_with(kRelayMark)) continue;
      return wire::decode<Findings>(from_hex(line.substr(kRelayMark.size())).value_or(""));
    }
    failure = {{step, str_format("srun cannot ask it on {}: {}", node, outcome.error_summary())}};
  }
  return failure;
}

}  // namespace

Selection Selection::parse(View text) {
  text = trim(text);
  const size_t dot = std::min(text.find('.'), text.size());
  Selection selection{Bytes(text.substr(0, dot)),
                      Bytes(text.substr(std::min(dot + 1, text.size())))};
  const bool is_job =
      selection.job == "run" || selection.job.find_first_not_of("0123456789_+") == View::npos;
  if (!is_job || (dot < text.size() && (dot == 0 || !parse_number<uint32_t>(selection.step)))) {
    fail(MUSTER_ERR_ARGUMENT, "{} is not a job or a step, such as 1234 or 1234.0", quote(text));
  }
  return selection;
}

bool Selection::includes(View step_name) const {
  if (!request.tried_port.empty() && !pmix::is_port_of(request.tried_port, step_name)) return false;
  if (!step.empty()) return step_name == job + "." + step;
  return job.empty() || step_name.starts_with(job + ".");
}

Findings ask_here(const Selection &selection) {
  std::map<std::string, Finding> by_step;
  for (const auto &[step, name] : local_status_sockets()) {
    const auto known = by_step.find(step);
    if (!selection.includes(step) || (known != by_step.end() && known->second.error.empty())) {
      continue;
    }
    if (auto finding = ask_status_socket(step, name, selection.request))
      by_step[step] = std::move(*finding);
  }
  Findings findings;
  for (auto &[step, finding] : by_step) findings.push_back(std::move(finding));
  return findings;
}

std::string relayed(const Findings &findings) {
  return str_format("{}{}\n", kRelayMark, to_hex(wire::encode(findings)));
}

namespace {

Search ask_selected(const Selection &selection) {
  Search search{ask_here(selection)};
  const bool is_for_one_step = !selection.step.empty() || !selection.request.tried_port.empty();
  if (selection.job == "run" || (is_for_one_step && !search.findings.empty())) return search;
  leave_the_callers_job();
  const auto is_known = [&](View step) {
    return std::any_of(search.findings.begin(), search.findings.end(),
                       [&](const Finding &finding) { return finding.step == step; });
  };
  for (const std::string &job : own_jobs(selection)) {
    for (const std::string &line : process::lines_from(
             {"squeue", "--noheader", "--steps", "--jobs=" + job, "--format=%i %N"})) {
      const std::vector<View> words = split(line, " ");
      if (words.size() != 2) continue;
      // Batch, extern and interactive steps have no number.
      const View number = words[0].substr(words[0].rfind('.') + 1);
      const std::string step = str_format("{}.{}", job, number);
      if (!parse_number<uint32_t>(number) ||
          !Selection{job, selection.step, selection.request}.includes(step) || is_known(step)) {
        continue;
      }
      Findings found = ask_here({job, Bytes(number), selection.request});
      search.used_srun = search.used_srun || found.empty();
      if (found.empty()) found = ask_through_srun(job, step, words[1], selection.request);
      search.findings.insert(search.findings.end(), found.begin(), found.end());
    }
  }
  return search;
}

}  // namespace

Search ask_anywhere(const Selection &selection) {
  Search search = ask_selected(selection);
  if (selection.step.empty() || search.findings.empty()) return search;
  for (const std::string &child : std::vector(search.findings.front().status.children)) {
    Selection spawned = Selection::parse(child);
    spawned.request = selection.request;
    for (Finding &finding : ask_selected(spawned).findings)
      search.findings.push_back(std::move(finding));
  }
  return search;
}

void fail_to_find(const Selection &selection) {
  const std::string which =
      selection.step.empty() ? selection.job : selection.job + "." + selection.step;
  fail(MUSTER_ERR_NOT_FOUND, "you have no running step that uses muster{}",
       which.empty() ? "" : " in " + which);
}

int exit_code_for(const Findings &findings) {
  return std::all_of(findings.begin(), findings.end(),
                     [](const Finding &finding) { return finding.error.empty(); })
             ? 0
             : 1;
}

}  // namespace muster::cli
