// `muster retry`: runs srun, reads its step's report, and runs it again after a failure.
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "cli/commands.hpp"
#include "cli/exec.hpp"
#include "cli/retry_nodes.hpp"
#include "launch/report_files.hpp"
#include "util/wait_status.hpp"

namespace muster::cli {
namespace {

constexpr std::array kSignalsToStop{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
constexpr std::array kOtherSignals{SIGCHLD, SIGUSR1, SIGUSR2, SIGALRM, SIGURG, SIGXCPU};

// Nothing if the step has left no report.
std::optional<StepReport> read_report(const std::string &path) {
  const auto report = nlohmann::json::parse(read_file_or_nothing(path), nullptr, false);
  if (!report.is_object()) return std::nullopt;
  const auto text = [&](const char *key) {
    return report.at(key).is_null() ? "" : report.at(key).get<std::string>();
  };
  return StepReport{text("outcome"), text("cause"), text("message"), text("node"),
                    report.at("nodes")};
}

class Attempts : NonCopyable {
 public:
  Attempts() {
    ::sigemptyset(&signals_);
    for (const int signal : kSignalsToStop) ::sigaddset(&signals_, signal);
    for (const int signal : kOtherSignals) ::sigaddset(&signals_, signal);
    std::signal(SIGCHLD, SIG_DFL);
    ::sigprocmask(SIG_BLOCK, &signals_, &callers_mask_);
  }

  // Returns the exit code, and the report.
  std::pair<int, std::optional<StepReport>> run(const std::vector<std::string> &command,
                                                unsigned restarts) {
    std::string folder = std::filesystem::temp_directory_path() / "muster-retry-XXXXXX";
    if (::mkdtemp(folder.data()) == nullptr) fail_system("make " + folder);
    const std::string file = std::filesystem::absolute(folder) / "report";
    environment_.set(launch::kRetryReportVariable, file);
    environment_.set(launch::kRestartCountVariable, std::to_string(restarts));
    const pid_t child = ::fork();
    if (child < 0) fail_system("start " + command.at(0));
    if (child == 0) {
      ::sigprocmask(SIG_SETMASK, &callers_mask_, nullptr);
      exec(command);
    }
    const int status = pass_signals_to(child);
    std::optional<StepReport> report = read_report(file);
    std::filesystem::remove_all(folder);
    return {exit_code_of(status), std::move(report)};
  }

  bool was_told_to_stop() {
    sigset_t pending;
    ::sigpending(&pending);
    return was_told_to_stop_ ||
           std::any_of(kSignalsToStop.begin(), kSignalsToStop.end(),
                       [&](int signal) { return ::sigismember(&pending, signal) == 1; });
  }

 private:
  // A terminal sends its signals to srun too, for which a second Ctrl-C means more than the first.
  int pass_signals_to(pid_t child) {
    for (int status = 0;;) {
      siginfo_t signal{};
      if (::sigwaitinfo(&signals_, &signal) < 0) continue;
      if (signal.si_signo == SIGCHLD) {
        if (::waitpid(child, &status, WNOHANG) == child) return status;
        continue;
      }
      was_told_to_stop_ |=
          std::count(kSignalsToStop.begin(), kSignalsToStop.end(), signal.si_signo) > 0;
      if (signal.si_code != SI_KERNEL) ::kill(child, signal.si_signo);
    }
  }

  launch::OwnEnvironment environment_;
  sigset_t signals_{};
  sigset_t callers_mask_{};
  bool was_told_to_stop_ = false;
};

}  // namespace

int retry(const std::vector<std::string> &command, unsigned most_restarts) {
  if (const int exit_code = check_program(command.at(0))) return exit_code;
  Attempts attempts;
  BadNodes bad_nodes;
  for (unsigned restarts = 0;; ++restarts) {
    const auto [exit_code, report] = attempts.run(bad_nodes.exclude_in(command), restarts);
    if (exit_code == 0) return 0;
    BadNodes::Plan plan;
    if (attempts.was_told_to_stop()) {
      plan.text = "it was cancelled";
    } else if (!report) {
      plan.text = "it left no report, so the step did not start or does not use muster";
    } else if (report->outcome == "completed") {
      plan.text = "its tasks succeeded";
    } else if (restarts == most_restarts) {
      plan.text = "that was the last";
    } else {
      plan = bad_nodes.after(*report);
    }
    const std::string failure =
        str_format("attempt {} of {} ended with code {}{}", restarts + 1, most_restarts + 1,
                   exit_code, report && !report->message.empty() ? ": " + report->message : "");
    print_message(plan.can_run
                      ? str_format("{}; running it again{}{}", failure,
                                   plan.text.empty() ? "" : ", ", plan.text)
                      : str_format("{}; not running it again, because {}", failure, plan.text));
    if (!plan.can_run) return exit_code;
  }
}

}  // namespace muster::cli
