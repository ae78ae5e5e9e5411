// The checks that need no Slurm.
#include <sys/resource.h>
#include <sys/socket.h>
#include <unistd.h>

#include <cstdlib>

#include "cli/doctor/checks.hpp"
#include "cli/doctor/files.hpp"
#include "installation.hpp"
#include "lib/nccl/library.hpp"
#include "process/subprocess.hpp"
#include "util/error.hpp"
#include "util/peer_owner.hpp"
#include "util/tcp.hpp"

namespace muster::doctor {
namespace {

// A daemon that is started by hand exits with an error message, which shows that it has loaded all
// its libraries. As in a step, it gets no LD_LIBRARY_PATH.
bool daemon_starts(Report &report, View topic, View name, View fix) {
  const std::string path = str_format("{}/{}", kLibexecDir, name);
  const process::Outcome outcome = process::run_command({"env", "-i", path});
  if (outcome.exit_code == 1 && outcome.output.starts_with("muster: ")) return true;
  report.problem(topic, str_format("{} does not start:\n{}", path, outcome.error_summary()), fix);
  return false;
}

void check_daemons(Report &report) {
  constexpr View kReinstall = "install muster again; it cannot be moved from its --prefix";
  if (daemon_starts(report, "muster", "muster-hub", kReinstall) &&
      daemon_starts(report, "muster", "muster-agent", kReinstall) &&
      daemon_starts(report, "muster", "muster-cleanup", kReinstall)) {
    report.ok("muster", str_format("{}, with its daemons in {}", MUSTER_VERSION, kLibexecDir));
    check_open_to_all(report, "muster", str_format("{}/muster-agent", kLibexecDir));
  }
}

void check_helpers(Report &report) {
  if (daemon_starts(
          report, "topology", "muster-topology",
          "install libhwloc where ldconfig finds it; the daemons ignore LD_LIBRARY_PATH")) {
    report.ok("topology", "the scan finds libhwloc");
  }
  if (daemon_starts(report, "stacks", "muster-stacks",
                    "install elfutils' libdw where ldconfig finds it")) {
    report.ok("stacks", "muster-stacks finds libdw");
  }
}

// The agent's check of a PMIx client, on a connection to this process.
void check_socket_owner(Report &report) {
  const Error error = catch_error([] {
    const Fd listener = listen_tcp("127.0.0.1", {});
    const Fd client = start_connect(local_address(listener.get()));
    const Fd server =
        Fd::checked(::accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC), "accept");
    if (peer_owner(server.get()) != ::geteuid()) {
      fail(MUSTER_ERR_SYSTEM, "the kernel names the wrong owner for a loopback connection");
    }
  });
  if (error) return report.problem("PMIx", error.message, "modprobe tcp_diag on every node");
  report.ok("PMIx", "the kernel says who owns a loopback connection");
}

void check_nccl(Report &report) {
  std::string library;
  const Error error = catch_error([&] { library = nccl::describe_library(); });
  if (!error) {
    report.ok("NCCL", library);
  } else if (const char *named = std::getenv("MUSTER_NCCL_LIBRARY"); named != nullptr && *named) {
    report.warning("NCCL", error.message, "correct or unset MUSTER_NCCL_LIBRARY");
  } else {
    report.note("NCCL", "not on the loader's path; a program that brings its own needs none");
  }
  if (std::getenv("NCCL_COMM_ID") != nullptr) {
    report.warning("NCCL", "NCCL_COMM_ID is set, which gives every communicator the same id",
                   "unset it");
  }
}

// The hub has a link from every node of a step, and they all connect at once.
void check_limits(Report &report) {
  constexpr rlim_t kFewFiles = 4096;
  constexpr unsigned kShortBacklog = 1024;
  rlimit files{};
  ::getrlimit(RLIMIT_NOFILE, &files);
  if (files.rlim_max < kFewFiles) {
    report.warning("open files",
                   str_format("the hard limit is {}; a hub needs one for each node, and an agent "
                              "several for each task",
                              files.rlim_max),
                   "raise nofile in limits.conf on submit hosts, and LimitNOFILE for slurmd");
  } else {
    report.ok("open files", str_format("up to {}", files.rlim_max));
  }

  std::string text;
  if (catch_error([&] { text = trim(read_file("/proc/sys/net/core/somaxconn")); })) return;
  if (parse_number<unsigned>(text) < kShortBacklog) {
    report.warning("somaxconn", str_format("{}; a step of more nodes may be slow to start", text),
                   "sysctl -w net.core.somaxconn=4096");
  } else {
    report.ok("somaxconn", text);
  }
}

}  // namespace

void check_open_to_all(Report &report, View topic, const std::string &path) {
  if (const auto closed = closed_to_others(path)) {
    report.warning(topic, str_format("not every user can read {}", path), "chmod o+rX " + *closed);
  }
}

void check_host(Report &report) {
  check_daemons(report);
  check_helpers(report);
  check_socket_owner(report);
  check_nccl(report);
  check_limits(report);
}

}  // namespace muster::doctor
