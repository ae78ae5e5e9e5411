#include "unwind/python.hpp"

#include <unistd.h>

#include <nlohmann/json.hpp>

#include "process/subprocess.hpp"
#include "util/error.hpp"
#include "util/proc.hpp"

namespace muster::unwind {
namespace {

// Beside the process's Python, which may be that of a virtual environment, or else in its PATH.
std::string find_py_spy(pid_t process) {
  const std::string python = proc::read(process, "cmdline").c_str();
  const std::string path =
      str_format("{}:{}:/usr/local/bin:/usr/bin", python.substr(0, python.rfind('/') + 1),
                 proc::variable(process, "PATH"));
  for (const View folder : split(path, ":")) {
    std::string file = str_format(
        "{}{}/py-spy", folder.starts_with('/') ? "" : str_format("/proc/{}/cwd/", process), folder);
    if (::access(file.c_str(), X_OK) == 0) return file;
  }
  fail(MUSTER_ERR_NOT_FOUND,
       "for Python frames, `pip install py-spy` beside the job's python, or in its PATH");
}

}  // namespace

std::vector<PythonThread> python_threads(pid_t process) {
  // A read can fail because the stack changes meanwhile.
  constexpr int kTries = 3;
  const std::vector<std::string> command{find_py_spy(process), "dump",  "--json",
                                         "--nonblocking",      "--pid", std::to_string(process)};
  process::Outcome outcome;
  for (int tried = 0; tried < kTries && !outcome.succeeded(); ++tried)
    outcome = process::run_command(command, timeouts::kPySpy);
  const auto dump = nlohmann::json::parse(outcome.output, nullptr, false);
  if (!outcome.succeeded() || !dump.is_array()) {
    const std::string summary = outcome.error_summary();
    fail(MUSTER_ERR_SYSTEM, "py-spy fails: {}", printable(split(summary, "\n").at(0)));
  }
  // py-spy lists the newest thread first.
  std::vector<PythonThread> threads;
  for (auto thread = dump.rbegin(); thread != dump.rend(); ++thread) {
    const nlohmann::json &name = thread->at("thread_name");
    Frames &frames =
        threads.emplace_back(PythonThread{name.is_string() ? name.get<std::string>() : "", {}})
            .frames;
    for (const nlohmann::json &frame : thread->at("frames")) {
      frames.push_back(
          {.function = frame.at("name"), .source = frame.at("filename"), .line = frame.at("line")});
    }
  }
  return threads;
}

}  // namespace muster::unwind
