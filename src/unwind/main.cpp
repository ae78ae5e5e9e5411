// muster-stacks: takes the stacks of a node's ranks, once.
#include <fcntl.h>

#include <deque>
#include <future>

#include "process/daemon.hpp"
#include "unwind/native.hpp"
#include "unwind/polling.hpp"
#include "unwind/processes.hpp"
#include "unwind/python.hpp"
#include "unwind/python_exception.hpp"
#include "unwind/summary.hpp"
#include "util/limits.hpp"
#include "util/proc.hpp"
#include "wire/frame.hpp"

namespace muster::unwind {
namespace {

using namespace wire::stacks;

constexpr size_t kPySpiesAtOnce = 8;
constexpr View kExiting = " < Python's exit";

Thread thread_of(View name, const Frames &frames) {
  Thread thread{printable(name)};
  for (const Frame &frame : frames) thread.frames.push_back(describe(frame));
  return thread;
}

std::string advice_for(const Error &error) {
  const Bytes scope = read_file_or_nothing("/proc/sys/kernel/yama/ptrace_scope");
  if (scope.empty() || scope.starts_with('0')) return error.message;
  return str_format("{}; {}", error.message,
                    scope.starts_with('1')
                        ? "have the task exec the program, or set kernel.yama.ptrace_scope=0"
                        : "set kernel.yama.ptrace_scope to 0 or 1");
}

std::string what_proc_tells(pid_t process, const proc::Stat &stat) {
  const Bytes place = proc::read(process, "wchan");
  const View state = stat.state == 'R'   ? "running"
                     : stat.state == 'D' ? "waiting for I/O"
                                         : "asleep";
  return printable(str_format("{}, {}{}", stat.name, state,
                              place.size() > 1 ? " in the kernel's " + place : ""));
}

void add_other_threads(Stack &stack, pid_t process, NativeProcess &native) {
  for (const std::string &id : list_directory(AT_FDCWD, str_format("/proc/{}/task", process))) {
    const pid_t thread = parse_number<pid_t>(id).value_or(process);
    if (thread == process) continue;
    // A thread may end meanwhile.
    std::ignore = catch_error([&] {
      stack.threads.push_back(
          thread_of("thread " + proc::Stat(thread).name, native.stack_of(thread)));
    });
  }
}

// A hash of its registers, and of the stack from there outwards.
uint64_t state_of(pid_t process, const Frame &frame) {
  constexpr size_t kHashedStack = 64 * limits::kKiB;
  return std::hash<Bytes>()(frame.registers +
                            read_memory(process, frame.stack_pointer, kHashedStack));
}

// Returns whether it is a Python process.
bool add_native_frames(Sample &sample, Depth depth, PollWatcher &polls) {
  const pid_t process = sample.process.pid;
  Stack &stack = sample.stack;
  NativeProcess native(process);
  const Frames all = native.stack_of(process);
  if (all.empty()) fail(MUSTER_ERR_SYSTEM, "elfutils cannot unwind it");
  const bool is_python = native.has_loaded("python") || native.has_loaded("libpython");
  const Frames frames = is_python ? below_python(all) : all;
  // JAX has a plugin for each kind of GPU, such as xla_cuda_plugin.so.
  const Call call = find_call(frames, native.has_loaded("libnccl") || native.has_loaded("xla_"));
  stack.has_frames = true;
  stack.call = call.name;
  stack.summary = summarize_native(frames, call);
  // JAX waits there for the other ranks, even after an exception.
  if (std::any_of(all.begin(), all.end(),
                  [](const Frame &frame) { return frame.function.starts_with("Py_Finalize"); })) {
    stack.summary += kExiting;
    if (call.name.starts_with("JAX")) {
      stack.call.clear();
      if (depth == Depth::call)
        sample.jax_exit =
            has_unhandled_exception(native, process) ? JaxExit::raised : JaxExit::waiting;
    }
  }
  if (!call.name.empty() && call.caller < all.size()) {
    sample.return_address = all[call.caller].address;
    if (depth == Depth::call && call.name.starts_with("MPI"))
      sample.caller_state = state_of(process, all[call.caller]);
  }
  if (depth == Depth::polls) {
    const View library = native.has_loaded("libmpich.so") ? "libmpich.so" : "libmpi.so.12";
    // MPI 4.1 added this function.
    stack.finalizes_at_exit = native.symbol(library, "MPI_Comm_attach_buffer").has_value();
    if (stack.finalizes_at_exit && stack.call.empty()) polls.add(sample, native, library);
  } else if (depth == Depth::full) {
    stack.threads.push_back(thread_of("main thread", all));
    add_other_threads(stack, process, native);
  }
  return is_python;
}

void add_python_frames(Sample &sample, Depth depth) {
  Stack &stack = sample.stack;
  stack.note = catch_error([&] {
                 const std::vector<PythonThread> threads = python_threads(sample.process.pid);
                 if (threads.empty() || threads[0].frames.empty()) return;
                 stack.summary = (stack.call.empty() ? "" : stack.call + " < ") +
                                 summarize_python(threads[0].frames) +
                                 std::string(stack.summary.ends_with(kExiting) ? kExiting : "");
                 for (size_t at = 0; depth == Depth::full && at < threads.size(); ++at) {
                   stack.threads.insert(
                       stack.threads.begin() + static_cast<ptrdiff_t>(at),
                       thread_of(trim("Python thread " + threads[at].name), threads[at].frames));
                 }
               }).message;
}

void take_stacks(const Config &config) {
  std::vector<Sample> samples;
  for (const Task &task : config.tasks) {
    for (const Process &process : processes_of(task)) samples.push_back({process});
  }
  PollWatcher polls;
  std::deque<std::future<void>> spies;
  for (Sample &sample : samples) {
    bool is_python = false;
    if (const Error error =
            catch_error([&] { is_python = add_native_frames(sample, config.depth, polls); })) {
      sample.stack = {
          .summary = what_proc_tells(sample.process.pid, proc::Stat(sample.process.pid)),
          .note = advice_for(error)};
    }
    if (!is_python || config.depth == Depth::call || config.depth == Depth::polls) continue;
    if (spies.size() == kPySpiesAtOnce) spies.pop_front();
    spies.push_back(
        std::async(std::launch::async, add_python_frames, std::ref(sample), config.depth));
  }
  spies.clear();
  polls.watch();
  // A process that has ended meanwhile has no command line, from the moment that its memory is
  // gone.
  std::erase_if(samples, [](const Sample &sample) {
    return !sample.stack.has_frames && proc::read(sample.process.pid, "cmdline").empty();
  });
  for (Sample &sample : samples) {
    if (proc::Stat(sample.process.pid).state != 'T') continue;
    sample.stack.summary = "stopped: " + sample.stack.summary;
    sample.stack.call.clear();
  }
  write_all(wire::launch::kControlFd, wire::frame(samples));
}

}  // namespace
}  // namespace muster::unwind

int main() {
  using namespace muster;
  return process::run_daemon<wire::stacks::Config>("muster-stacks", unwind::take_stacks);
}
