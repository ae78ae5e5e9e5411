# shellcheck shell=bash
# For ./dev: the tests that take as long as they are given, and the experiments with faults and scale.

top=${top:?}

# fuzz_one TARGET SECONDS: a finding is left in build/sanitize/findings.
fuzz_one() {
  local corpus=$top/build/sanitize/corpus/$1
  python3 tests/fuzz/seed.py "$corpus"
  mkdir -p build/sanitize/findings
  MUSTER_FUZZ_TARGET=$1 build/sanitize/fuzz -max_total_time="$2" -max_len=4096 -timeout=20 \
    -close_fd_mask=2 \
    -artifact_prefix="build/sanitize/findings/$1-" "$corpus" 2>"$corpus.log" || {
    tail -n 60 "$corpus.log"
    return 1
  }
  echo "# $1: $(tail -n 1 "$corpus.log")"
}

part_fuzz() {
  local target
  build sanitize fuzz
  for target in ${FUZZ_TARGETS:-$(build/sanitize/fuzz)}; do
    run_tap fuzz as_tap "$target" fuzz_one "$target" "${FUZZ_SECONDS:-2}" || true
  done
}

part_simulation() {
  build release unit-tests
  run_tap simulation as_tap "${SCHEDULES:=100000} schedules" env CK_RUN_SUITE=simulation \
    CK_TIMEOUT_MULTIPLIER=1000 MUSTER_TEST_SCHEDULES="$SCHEDULES" build/release/unit-tests
}

# The library's threads, which ./dev's other builds do not watch.
part_threads() {
  build threads
  build_programs threads native wireup.pmix
  run_tap threads env PREFIX="$top/build/threads/prefix" PROGRAMS="$top/build/threads/programs" \
    bats --tap --filter-tags threads tests/local
}

part_soak() {
  lab_or_skip soak || return 0
  build release
  build_programs release bench
  run_tap soak in_lab release 4 python3 "$top/tests/soak/soak.py" "${STEPS:-500}" "${SEED:-0}"
}

faults() {
  need_lab
  install_packages "${test_packages[@]:?}"
  build release
  build_programs release bench mpi
  case ${1:-} in
    "") in_lab release 4 "${as_user[@]:?}" python3 "$top/tests/bench/faults.py" && faults restart && faults blame ;;
    restart) bench_with_client torch 2 restart.py ;;
    blame)
      install_side_by_side mpich5 openmpi5 intel
      build_programs release clients
      in_lab release 2 "${as_user[@]}" python3 "$top/tests/bench/blame.py" "${@:2}"
      ;;
    *) echo "dev: faults takes restart or blame, not $1" >&2 && return 2 ;;
  esac
}

scale() {
  install_packages "${build_packages[@]:?}"
  build release scale
  build/release/scale "$@"
}
