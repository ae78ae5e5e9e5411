# shellcheck shell=bash
# What muster must say of tests/programs/hangs.c under every MPI. Each check takes the program.
# shellcheck disable=SC2154

# with_hangs CHECK MPI...
with_hangs() {
  local mpi
  for mpi in "${@:2}"; do
    echo "with $mpi:"
    rm -f go up.*
    "$1" "$PROGRAMS/hangs.$mpi"
  done
}

# start_hangs SETTINGS COMMAND...
start_hangs() {
  start msrun --muster="$1" "${EVEN[@]}" "${@:2}"
  eventually have_files 4 up.
}

expect_line() { expect "a line like: $1" grep -qE -- "$1" <<<"$output"; }

stacks_show() {
  run -0 as_user muster stacks
  grep -qE -- "$1" <<<"$output"
}

# shellcheck disable=SC2016
stuck_rank_stands_out() {
  start_hangs "" sh -c '"$0" loader | cat' "$1"
  eventually stacks_show '3 ranks \(0 on n1, 1 on n1, 3 on n2\) +MPI.* < exchange \(hangs.c:[0-9]+\) < main \(hangs.c:[0-9]+\)$'
  expect_line '^step [0-9.]+: 4 ranks on 2 nodes, 2 different stacks$'
  expect_line '1 rank \(2 on n2\) .*next_batch \(hangs.c:[0-9]+\) < main'
  touch go
  finish
  expect_status 0
}

# hang_is_named CASE PROGRAM
hang_is_named() {
  run -1 msrun --muster=watch=on,timeout=1.5 "${EVEN[@]}" "$2" "$1"
  expect_first_named "muster: rank 2 on n2 is not with the rest: ranks 0-1,3 have waited 1.5 s in MPI"
  expect_text "; timeout=1.5s ends the step"
}

loader_is_named() {
  hang_is_named loader "$1"
  expect_line '^muster: +1 rank \(2 on n2\) .*next_batch'
}

healthy_loop_is_left_alone() {
  start_hangs watch=on,warn=1,timeout=1.5 "$1" healthy
  sleep 5
  touch go
  finish
  expect_output "$(repeated 4 "0 wrong")"
}

waiting_survivors_end_the_step() {
  start_hangs "" "$1" loader
  scancel --signal=USR1 "$(squeue --noheader --states=R --format=%A).0"
  finish
  expect_status 99
  expect_text "muster: rank 2 on n2 exited with code 99 without finalizing; 3 ranks were waiting, and none was saving its state"
}
