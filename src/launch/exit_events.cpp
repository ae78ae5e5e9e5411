#include "launch/exit_events.hpp"

#include <linux/bpf.h>
#include <linux/cn_proc.h>
#include <linux/connector.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <cstring>

#include "util/bytes.hpp"
#include "util/error.hpp"
#include "wire/process_event.hpp"

namespace muster::launch {
namespace {

using wire::ProcessEvent;

constexpr View kSubscribe = "subscribe to the exits of the step's processes";
// At a time, on a node. The exit of one more goes unreported.
constexpr uint32_t kMostDescendants = 16384;

bool kernel_forgets_exit_statuses() {
  utsname system{};
  return ::uname(&system) == 0 && ::strverscmp(system.release, "6.15") < 0;
}

// The kernel refuses a request whose unused bytes are not 0.
template <class Fill>
int bpf(bpf_cmd command, Fill fill) {
  bpf_attr request;
  std::memset(&request, 0, sizeof request);
  fill(request);
  const auto result = static_cast<int>(::syscall(SYS_bpf, command, &request, sizeof request));
  if (result < 0) fail_system(kSubscribe);
  return result;
}

// A set of process ids in the kernel: a map whose values go unused.
Fd pid_set_with(pid_t first) {
  Fd set(bpf(BPF_MAP_CREATE, [](bpf_attr &request) {
    request.map_type = BPF_MAP_TYPE_HASH;
    request.key_size = request.value_size = sizeof(pid_t);
    request.max_entries = kMostDescendants;
    request.map_flags = BPF_F_NO_PREALLOC;
  }));
  bpf(BPF_MAP_UPDATE_ELEM, [&](bpf_attr &request) {
    request.map_fd = static_cast<uint32_t>(set.get());
    request.key = request.value = reinterpret_cast<uintptr_t>(&first);
  });
  return set;
}

// The filter runs for each event on the host:
//
//   if (is_exit) return set.erase(pid) ? pass : drop;
//   if (is_fork && pid == tgid && set.contains(parent_tgid)) set.insert(pid);
//   return drop;
std::vector<bpf_insn> filter_of_descendants(const Fd &set) {
  enum Register : uint8_t { r0, r1, r2, r3, r4, stack = 10 };
  constexpr int16_t kEvent = -int16_t{sizeof(ProcessEvent)};
  constexpr int32_t kPass = -1;
  std::vector<bpf_insn> code;
  std::vector<size_t> jumps_to_drop;

  const auto assign = [&](Register to, int32_t value) {
    code.push_back({BPF_ALU64 | BPF_MOV | BPF_K, to, 0, 0, value});
  };
  const auto load = [&](Register to, size_t field) {
    code.push_back({BPF_LDX | BPF_MEM | BPF_W, to, stack, static_cast<int16_t>(kEvent + field), 0});
  };
  const auto point = [&](Register to, size_t field) {
    code.push_back({BPF_ALU64 | BPF_MOV | BPF_X, to, stack, 0, 0});
    code.push_back({BPF_ALU64 | BPF_ADD, to, 0, 0, static_cast<int32_t>(kEvent + field)});
  };
  // Arguments are in r1 and up, and the result is in r0.
  const auto call = [&](bpf_func_id function) {
    code.push_back({BPF_JMP | BPF_CALL, 0, 0, 0, function});
  };
  const auto call_on_set = [&](bpf_func_id function, size_t key) {
    code.push_back({BPF_LD | BPF_DW, r1, BPF_PSEUDO_MAP_FD, 0, set.get()});
    code.emplace_back();
    point(r2, key);
    call(function);
  };
  const auto give = [&](int32_t result) {
    assign(r0, result);
    code.push_back({BPF_JMP | BPF_EXIT, 0, 0, 0, 0});
  };
  // Compares r0 with r1. Returns the jump, for land().
  const auto jump_if = [&](uint8_t comparison) {
    code.push_back({static_cast<uint8_t>(BPF_JMP | comparison | BPF_X), r0, r1, 0, 0});
    return code.size() - 1;
  };
  const auto land = [&](size_t jump) {
    code[jump].off = static_cast<int16_t>(code.size() - jump - 1);
  };
  const auto drop_if = [&](uint8_t comparison, int32_t value) {
    code.push_back({static_cast<uint8_t>(BPF_JMP | comparison | BPF_K), r0, 0, 0, value});
    jumps_to_drop.push_back(code.size() - 1);
  };

  // Copies the event to the stack. r1 is the message.
  assign(r2, 0);
  point(r3, 0);
  assign(r4, sizeof(ProcessEvent));
  call(BPF_FUNC_skb_load_bytes);
  drop_if(BPF_JNE, 0);

  load(r0, offsetof(ProcessEvent, what));
  // Unlike assign(), this does not extend the sign.
  code.push_back({BPF_ALU | BPF_MOV | BPF_K, r1, 0, 0, static_cast<int32_t>(ProcessEvent::kExit)});
  const size_t unless_exit = jump_if(BPF_JNE);
  call_on_set(BPF_FUNC_map_delete_elem, offsetof(ProcessEvent, exit.pid));
  drop_if(BPF_JNE, 0);
  give(kPass);

  land(unless_exit);
  drop_if(BPF_JNE, ProcessEvent::kFork);
  load(r0, offsetof(ProcessEvent, fork.pid));
  load(r1, offsetof(ProcessEvent, fork.tgid));
  jumps_to_drop.push_back(jump_if(BPF_JNE));
  call_on_set(BPF_FUNC_map_lookup_elem, offsetof(ProcessEvent, fork.parent_tgid));
  drop_if(BPF_JEQ, 0);
  point(r3, offsetof(ProcessEvent, fork.pid));
  assign(r4, BPF_ANY);
  call_on_set(BPF_FUNC_map_update_elem, offsetof(ProcessEvent, fork.pid));

  for (const size_t jump : jumps_to_drop) land(jump);
  give(0);
  return code;
}

void attach_locked_filter(const Fd &socket, const std::vector<bpf_insn> &code) {
  const Fd program(bpf(BPF_PROG_LOAD, [&](bpf_attr &request) {
    request.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    request.insns = reinterpret_cast<uintptr_t>(code.data());
    request.insn_cnt = static_cast<uint32_t>(code.size());
    request.license = reinterpret_cast<uintptr_t>("MIT");
    View("muster_exits").copy(request.prog_name, sizeof request.prog_name);
  }));
  for (const auto &[option, value] :
       {std::pair{SO_ATTACH_BPF, program.get()}, {SO_LOCK_FILTER, 1}}) {
    if (::setsockopt(socket.get(), SOL_SOCKET, option, &value, sizeof value) != 0)
      fail_system(kSubscribe);
  }
}

}  // namespace

// There is no request to unsubscribe: the kernel sends no event while no socket is bound.
Fd subscribe_to_exits() {
  if (!kernel_forgets_exit_statuses() || ::geteuid() != 0 || !ProcessEvent::uses_our_pids())
    return {};
  Fd socket = Fd::checked(
      ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_CONNECTOR),
      kSubscribe);
  attach_locked_filter(socket, filter_of_descendants(pid_set_with(::getpid())));

  const sockaddr_nl group{AF_NETLINK, 0, 0, CN_IDX_PROC};
  const proc_cn_mcast_op operation = PROC_CN_MCAST_LISTEN;
  const cn_msg message{{CN_IDX_PROC, CN_VAL_PROC}, 0, 0, sizeof operation, 0};
  const nlmsghdr header{sizeof header + sizeof message + sizeof operation, NLMSG_DONE, 0, 0, 0};
  const Bytes request =
      Bytes(bytes_of(header)).append(bytes_of(message)).append(bytes_of(operation));
  if (::bind(socket.get(), reinterpret_cast<const sockaddr *>(&group), sizeof group) != 0 ||
      ::send(socket.get(), request.data(), request.size(), 0) < 0) {
    fail_system(kSubscribe);
  }
  return socket;
}

}  // namespace muster::launch
