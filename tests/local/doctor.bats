#!/usr/bin/env bats
# `muster doctor` without Slurm: the checks of this host, and malformed files.
# shellcheck disable=SC2016,SC2119,SC2120

load local

# Slurm's commands are not in this PATH.
doctor() {
  mkdir -p bin && ln -sf "$(command -v env)" bin
  bounded env PATH="$PWD/bin" "$PREFIX/bin/muster" doctor "$@"
}

# with_plugstack LINE...
with_plugstack() {
  : >slurm.conf
  lines_of "$@" >plugstack.conf
  SLURM_CONF=$PWD/slurm.conf doctor
}

# bats test_tags=native
@test "doctor finds no problem on a host without Slurm" {
  run -0 doctor
  expect_text "without Slurm, use \`muster run\`"
  expect_text "0 problems"
}

# bats test_tags=native
@test "doctor warns of a low descriptor limit, of NCCL_COMM_ID and of a wrong MUSTER_NCCL_LIBRARY" {
  low() { ulimit -n 256 && NCCL_COMM_ID=127.0.0.1:1 MUSTER_NCCL_LIBRARY=libm.so.6 doctor; }
  run -0 low
  expect_text "warning  open files      the hard limit is 256;"
  expect_text "warning  NCCL            NCCL_COMM_ID is set"
  expect_text 'warning  NCCL            "libm.so.6" is not NCCL'
}

@test "doctor reports a configuration file that includes itself or a directory" {
  run -1 with_plugstack "include *.conf"
  expect_text "plugstack.conf includes itself"
  run -1 with_plugstack "include bin"
  expect_text "bin is not a file"
  echo "Include slurm.conf" >slurm.conf
  SLURM_CONF=slurm.conf run -1 doctor
  expect_text "slurm.conf includes itself"
}

@test "doctor reports a plugin file that is truncated, or is not a Slurm plugin" {
  for size in 0 70 5000 99999999; do
    head -c "$size" "$PREFIX/lib/libmuster.so" >spank_muster.so
    run -1 with_plugstack "optional $PWD/spank_muster.so"
    expect_text "spank_muster.so is damaged, or is no Slurm plugin"
  done
}

@test "doctor escapes control characters when it quotes a plugstack.conf line" {
  run -1 with_plugstack $'optional \e[2J/spank_muster.so\r'
  expect_text 'Slurm misreads "optional \x1b[2J/spank_muster.so\x0d"'
}

@test "doctor refuses bad options with exit code 2" {
  gives 2 'muster: --timeout: "soon" is not a time such as 30s or 2m; try `muster --help`' doctor -t soon
  run -2 doctor --nodes 0
}
