#include "unwind/capture.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/user.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>

#include "util/error.hpp"
#include "util/fd.hpp"
#include "util/limits.hpp"
#include "util/proc.hpp"

namespace muster::unwind {
namespace {

// Frames beyond this change seldom, and are read from the running process.
constexpr size_t kCopiedStack = 32 * limits::kKiB;

#if defined(__x86_64__)
void take_registers(pid_t thread, user_regs_struct &all, Capture &capture) {
  int number = 0;
  // In DWARF's order. The rule for unwinding from a PLT entry reads the last.
  for (const uint64_t value :
       {all.rax, all.rdx, all.rcx, all.rbx, all.rsi, all.rdi, all.rbp, all.rsp, all.r8, all.r9,
        all.r10, all.r11, all.r12, all.r13, all.r14, all.r15, all.rip}) {
    capture.registers[number++] = value;
  }
  capture.program_counter = all.rip;
  // The thread has just entered a call that a stop makes fail, such as epoll_wait(). The kernel's
  // ERESTARTNOHAND restarts it, unless a signal handler runs.
  constexpr int64_t kRestartUnlessHandled = -514;
  const auto call = static_cast<int64_t>(all.orig_rax);
  if (call >= 0 && call != SYS_close && static_cast<int64_t>(all.rax) == -EINTR) {
    ::ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), kRestartUnlessHandled);
  }
}
#else
void take_registers(pid_t /*thread*/, user_regs_struct &all, Capture &capture) {
  for (int number = 0; number < kStackPointer; ++number)
    capture.registers[number] = all.regs[number];
  capture.registers[kStackPointer] = all.sp;
  capture.program_counter = all.pc;
}
#endif

// Other calls may fail with EINTR after a stop, or return after transferring only a part.
bool survives_a_stop(long call) {
  constexpr std::array kCalls{
      -1,           SYS_futex,  SYS_nanosleep, SYS_clock_nanosleep, SYS_ppoll,
      SYS_pselect6, SYS_wait4,  SYS_waitid,    SYS_rt_sigsuspend,   SYS_restart_syscall,
#ifdef SYS_poll
      SYS_poll,     SYS_select, SYS_pause
#endif
  };
  return std::count(kCalls.begin(), kCalls.end(), call) > 0;
}

uint64_t from_hexadecimal(View text) {
  return std::strtoull(std::string(text).c_str(), nullptr, 16);
}

Bytes read_system_call(pid_t thread) {
  const std::string path = str_format("/proc/{}/syscall", thread);
  return read_all(
      Fd::checked(::open(path.c_str(), O_RDONLY | O_CLOEXEC), "read its registers").get());
}

}  // namespace

Bytes read_memory(pid_t thread, uint64_t address, size_t size) {
  Bytes bytes(size, '\0');
  const iovec local{bytes.data(), size};
  const iovec remote{reinterpret_cast<void *>(address), size};  // NOLINT(performance-no-int-to-ptr)
  bytes.resize(std::max<ssize_t>(::process_vm_readv(thread, &local, 1, &remote, 1, 0), 0));
  return bytes;
}

// The file has "running", or else the call's number, its arguments, and the two registers.
std::optional<Capture> capture_asleep(pid_t thread) {
  const Bytes before = read_system_call(thread);
  const std::vector<View> fields = split(before, " \n");
  if (fields.size() < 3) return std::nullopt;
  Capture capture{from_hexadecimal(fields.back()), from_hexadecimal(fields[fields.size() - 2])};
  capture.registers[kStackPointer] = capture.stack_pointer;
  capture.stack = read_memory(thread, capture.stack_pointer, kCopiedStack);
  capture.may_stop =
      proc::Stat(thread).state != 'D' && survives_a_stop(parse_number<long>(fields[0]).value_or(0));
  return read_system_call(thread) == before ? std::optional(capture) : std::nullopt;
}

Capture capture_stopped(pid_t thread) {
  int status = 0;
  if (::ptrace(PTRACE_SEIZE, thread, 0, 0) != 0 || ::ptrace(PTRACE_INTERRUPT, thread, 0, 0) != 0 ||
      ::waitpid(thread, &status, __WALL) < 0) {
    fail_system("attach to it");
  }
  if (!WIFSTOPPED(status)) fail(MUSTER_ERR_LOST, "it has ended");
  Capture capture;
  user_regs_struct all{};
  iovec place{&all, sizeof all};
  if (::ptrace(PTRACE_GETREGSET, thread, NT_PRSTATUS, &place) == 0)
    take_registers(thread, all, capture);
  capture.stack_pointer = capture.registers[kStackPointer];
  capture.stack = read_memory(thread, capture.stack_pointer, kCopiedStack);
  // The thread may have stopped for a signal instead, which it must still get.
  const bool has_signal = status >> 16 == 0;
  ::ptrace(PTRACE_DETACH, thread, 0, has_signal ? WSTOPSIG(status) : 0);
  return capture;
}

}  // namespace muster::unwind
