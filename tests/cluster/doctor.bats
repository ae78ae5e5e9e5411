#!/usr/bin/env bats
# `muster doctor`, as an ordinary user with a copy of the lab's configuration to break.
# shellcheck disable=SC2016,SC2317

load ../helpers

spank=$PREFIX/lib/slurm/spank_muster.so
stock=$(echo /usr/lib/*/slurm-wlm)

setup() {
  cd "$(mktemp -d -p "$LAB/work")" && chmod 755 .
  grep -v ^PlugStackConfig "$SLURM_CONF" >slurm.conf
  cp "$LAB/plugstack.conf" .
  export SLURM_CONF=$PWD/slurm.conf
}

# Prints only the problems and warnings, with their fixes, and the totals.
doctor() {
  local result=0 report
  report=$(as_user muster doctor "$@") || result=$?
  grep -vE '^(ok|note|$)' <<<"$report" | sed -E "s/ +/ /g; s/^ //; s|$PWD/||g"
  return "$result"
}

is_well() { gives 0 "0 problems, 0 warnings" doctor; }

srun_has_muster() { as_user srun --help 2>/dev/null | grep -q -e --muster; }

set_plugin_dir() { sed -i "s|^PluginDir=.*|PluginDir=$1|" slurm.conf; }

# plugin_for FILE TYPE STEP: builds a plugin whose Slurm version number is higher by STEP.
plugin_for() {
  cc -shared -fPIC -include slurm/slurm_version.h -xc - -o "$1" <<<"
    const char plugin_name[] = \"muster\", plugin_type[] = \"$2\";
    const unsigned plugin_version = SLURM_VERSION_NUMBER + $3;"
}

@test "doctor passes a correct installation, and runs a real step with --muster and with --mpi=muster" {
  run -0 as_user muster doctor --nodes 3
  expect_text 'srun --muster passes `muster check` with 3 ranks on 3 nodes'
  expect_text 'srun --mpi=muster passes `muster check` with 3 ranks on 3 nodes'
  expect_text "NCCL            2."
  expect_text "0 problems, 0 warnings"
}

@test "doctor reports a missing plugstack.conf line, and the line that it suggests fixes the problem" {
  echo "# optional $spank" >plugstack.conf
  gives 1 "PROBLEM plugstack.conf no line names spank_muster.so in plugstack.conf
to fix: add this to plugstack.conf on every host:
optional $spank
1 problem, 0 warnings" doctor --nodes 1
  grep ^optional <<<"$output" >>plugstack.conf
  is_well
}

@test "doctor accepts every form of the plugstack.conf line that Slurm accepts" {
  mkdir more.d
  echo "optional $spank" >more.d/muster.conf
  for text in "\t optional\t$spank  warn=2m # ours" "optional spank_muster.so" "optional $spank fanout=4\r\n" \
    "include more.d/*.conf" "\ninclude $PWD/absent/*\ninclude $PWD/more.d/muster.conf\n"; do
    printf '%b' "$text" >plugstack.conf
    srun_has_muster
    is_well
  done
}

@test "doctor gives the fix for each form of the plugstack.conf line that Slurm does not accept" {
  # refused TEXT FIX
  refused() {
    printf '%b\n' "$1" >plugstack.conf
    run ! srun_has_muster
    run -1 doctor
    expect_text "to fix: $2"
  }
  echo "optional $spank" >muster.conf
  refused "optional $spank\r" "save the file with Unix line ends"
  refused "# ours\roptional $spank\r" "save the file with Unix line ends"
  refused "include muster.conf\r" "save the file with Unix line ends"
  refused "\xef\xbb\xbfoptional $spank" "save the file without a byte order mark"
  refused "Optional $spank" 'start the line with `optional`'
  refused "Include muster.conf" 'start the line with `optional`'
  refused "$spank" 'start the line with `optional`'
  refused "optional \"$spank\"" "write the path without quotes"
  refused "optional ${spank/spank_/mpi_}" "name spank_muster.so here"
  refused "optional /absent/spank_muster.so" "write $spank in plugstack.conf:1"
  refused "required /absent.so\noptional $spank" '`srun -vv true` says why'
  expect_text "Failed to load plugin /absent.so"
}

@test "doctor reports a bad setting, a duplicate line and a required line in plugstack.conf" {
  lines_of "required $spank warm=1m" "optional $spank" >plugstack.conf
  run -1 doctor
  expect_text 'PROBLEM plugstack.conf plugstack.conf:1: '
  expect_text '"warm"'
  expect_text 'to fix: write `optional`'
  expect_text "plugstack.conf:2 names the plugin again"
}

@test "doctor reads every form of slurm.conf syntax that Slurm accepts" {
  mkdir sub
  mv plugstack.conf 'sub/stack #1'
  printf '%s\r\n' "plugstackconfig=/overridden" "  PLUGSTACKCONFIG = \\" \
    "  \"$PWD/sub/stack \\#1\" # PlugStackConfig=/commented" >sub/lab.conf
  echo "INCLUDE sub/%c.conf" >>slurm.conf
  srun_has_muster
  is_well
}

@test "doctor reports a slurm.conf that is missing, or that Slurm cannot parse" {
  SLURM_CONF=/absent.conf run -1 doctor
  expect_text "PROBLEM slurm.conf cannot read /absent.conf: No such file or directory"
  echo nonsense >>slurm.conf
  run -1 doctor
  expect_text 'Parse error in file slurm.conf'
}

@test "doctor reports a missing MPI plugin as a warning, or under MpiDefault=muster as a problem" {
  set_plugin_dir "$stock"
  run -0 doctor --nodes 1
  expect_text "warning --mpi=muster there is no mpi_muster.so in PluginDir=$stock"
  expect_text "PluginDir=$stock:$PREFIX/lib/slurm"
  sed -i s/^MpiDefault=.*/MpiDefault=muster/ slurm.conf
  run -1 doctor
  expect_text "PROBLEM --mpi=muster there is no mpi_muster.so"
}

@test "doctor reports a PluginDir that differs from the running controller's" {
  set_plugin_dir "$PREFIX/lib/slurm:$stock"
  run -1 doctor
  expect_text "PROBLEM --mpi=muster the controller still runs with PluginDir=$stock:"
}

@test "doctor requires Slurm's patch release of the MPI plugin, and only the major release of the SPANK plugin" {
  set_plugin_dir "$stock:$PWD"
  plugin_for mpi_muster.so mpi/muster 1
  plugin_for spank_muster.so spank 1
  echo "optional spank_muster.so" >plugstack.conf
  run -1 doctor
  expect_text "PROBLEM --mpi=muster mpi_muster.so was built for Slurm"
  expect_text "spank_muster.so belongs to another installation"
  expect_no_text "spank_muster.so was built for"
  plugin_for spank_muster.so spank 256
  run -1 doctor
  expect_text "PROBLEM --muster spank_muster.so was built for Slurm"
}

@test "doctor reports a test step that Slurm cannot allocate" {
  run -1 doctor --nodes 1 --partition absent
  expect_text "invalid partition"
  expect_text "to fix: ask for other nodes"
}

@test "doctor reports a forgotten scontrol reconfigure, and a node without the plugstack.conf line" {
  slurmd_on() { cat "$LAB/$1.pid"; }
  steps() {
    # Slurm keeps times in whole seconds.
    sleep 1.1
    cp "$PREFIX/lib/slurm/mpi_muster.so" "$LAB/work"
    doctor --nodes 2
    scontrol reconfigure
    has_loaded() { grep -q mpi_muster.so "/proc/$(slurmd_on "$1")/maps"; }
    eventually has_loaded n1
    eventually has_loaded n2
    doctor --nodes 2
    : >"$LAB/empty"
    nsenter --mount --target "$(slurmd_on n2)" mount --bind "$LAB/empty" "$LAB/plugstack.conf"
    doctor --nodes 2
  }
  run -1 in_other_lab --conf "PluginDir=$stock:$LAB/work" steps
  expect_text "to fix: scontrol reconfigure
0 problems, 1 warning
0 problems, 0 warnings
PROBLEM step srun --muster fails:"
  expect_text "n2: task 1"
}
