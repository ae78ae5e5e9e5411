#!/usr/bin/env bats
# Exit codes through the process connector, on a stand-in for Linux before 6.15. The lab's
# namespaces hide the connector, so tests/vm has the same under Slurm, on a real old kernel.
# shellcheck disable=SC2016
# bats file_tags=release

load local

old_kernel_run() {
  if ((EUID != 0)) || [ ! -e /proc/net/connector ] || [ "$(readlink /proc/self/ns/pid)" != "pid:[4026531836]" ]; then
    skip "the process connector needs root, outside any container"
  fi
  run bounded "$PROGRAMS/kernel_without" exit_codes muster run "$@"
}

# rank_1 WRAPPER STATEMENT [REST_OF_SCRIPT]: it runs the statement while its agent is stopped, so
# only its shell sees the exit. Rank 0 works on, in no call that muster could see.
rank_1() {
  PROGRAM="import ctypes, os, signal, threading, time
pmi, unused = ctypes.CDLL('libpmi2.so.0'), ctypes.byref(ctypes.c_int())
assert pmi.PMI2_Init(unused, unused, unused, unused) == 0 and pmi.PMI2_KVS_Fence() == 0
if os.environ['MUSTER_RANK'] == '1':
    os.system('kill -STOP \$AGENT')
    $2
time.sleep(${WORK:-50})
print('finished')" old_kernel_run -n 2 sh -c 'export AGENT=$(pgrep -x -P $PPID muster-agent)
    '"$1"'; [ $MUSTER_RANK = 0 ] || kill -CONT $AGENT'"${3:-}"
}

@test "stand-in: a crash that a wrapper hides is named with its code, however deep the program is" {
  rank_1 'python3 -c "$PROGRAM" | cat' "os._exit(3)"
  expect_text "rank 1 on $(hostname) exited with code 3 without finalizing"
  expect_status 3
  rank_1 'sh -c "(python3 -c \"\$PROGRAM\"; true) | cat"' "os.kill(os.getpid(), signal.SIGKILL)" "; exec sleep 50"
  expect_text "rank 1 on $(hostname) was killed by signal 9"
  expect_status 137
}

@test "stand-in: the code is the process's, and not that of a thread or a child" {
  local others="thread = threading.Thread(); thread.start(); thread.join(); os.system('exit 5')"
  rank_1 'python3 -c "$PROGRAM"' "$others; threading.Thread(target=os._exit, args=[3]).start()"
  expect_status 3
  WORK=1 rank_1 'python3 -c "$PROGRAM"' "$others; os._exit(0)"
  expect_text finished
  expect_status 0
}

@test "stand-in: exits that filled the socket before the program began do not hide its own" {
  rank_1 'for _ in $(seq 600); do (:); done; python3 -c "$PROGRAM"' "os._exit(3)"
  expect_status 3
}

@test "stand-in: if the socket is full at the exit, the code is unknown, and the step can finish" {
  WORK=2 rank_1 'python3 -c "$PROGRAM"' "os.system('for _ in \$(seq 2000); do (:); done'); os._exit(3)"
  expect_text finished
  expect_status 0
}

@test "stand-in: the agent's socket tells nothing of a process outside the step, and its filter stays" {
  mkfifo ready ended
  timeout 60 sh -c 'read -r _ <ready; sh -c "exit 7"; echo >ended' 3>&- &
  old_kernel_run -n 1 python3 -c 'import ctypes, os, select, socket, struct, subprocess
agent = int(subprocess.check_output(["pgrep", "-xP", str(os.getppid()), "muster-agent"]))
PIDFD_GETFD, SO_DETACH_FILTER = 438, 27
events = socket.socket(fileno=ctypes.CDLL(None).syscall(PIDFD_GETFD, os.pidfd_open(agent), 6, 0))
try:
    events.setsockopt(socket.SOL_SOCKET, SO_DETACH_FILTER, 0)
except PermissionError:
    print("locked")
while select.select([events], [], [], 0)[0]:
    events.recv(256)
with open("ready", "w") as ready:
    print(file=ready)
open("ended").read()
os.system("exit 4")
select.select([events], [], [])
print(struct.unpack_from("60xi", events.recv(256))[0] >> 8)'
  expect_output $'locked\n4'
}
