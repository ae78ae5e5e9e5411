# shellcheck shell=bash
# For ./dev: runs the tests and the linters, counts the results, and formats the sources.

top=${top:?}

lint_packages=(clang-format clang-tidy shellcheck libpmix-dev)

# A folder with a log for each run of tests. Set TEST_RESULTS to add to the totals of an earlier run.
results=/dev/null

# results_of KINDS: a line for each result so far, such as "FAIL: cluster 7 its name".
results_of() { find "$results" -name '*.log' -exec grep -ahE "^($1): " {} + || true; }

count() { results_of "$1" | wc -l; }

# run_tap LABEL COMMAND...: shows and records the TAP that COMMAND prints, and fails if COMMAND does.
run_tap() {
  local log
  log=$(mktemp -p "$results" --suffix=.log)
  "${@:2}" </dev/null | AM_TAP_AWK=gawk "$(automake --print-libdir)/tap-driver.sh" --comments \
    --test-name "$1" --log-file "$log" --trs-file /dev/null -- cat
}

# side_by_side COMMAND... -- COMMAND...: the first one's output comes last.
side_by_side() {
  local first=() output job status=0
  while [ "$1" != -- ]; do first+=("$1") && shift; done
  output=$(mktemp)
  "${first[@]}" >"$output" 2>&1 &
  job=$!
  "${@:2}" || status=1
  wait "$job" || status=1
  cat "$output" && rm "$output"
  return "$status"
}

# as_tap NAME COMMAND...: a command as one test.
as_tap() {
  local name=$1
  shift
  echo 1..1
  if "$@" >&2; then echo "ok 1 $name"; else echo "not ok 1 $name" && return 1; fi
}

# unit_tests VARIANT
unit_tests() {
  local log=$top/build/$1/unit-tests.tap status=0
  rm -f "$log"
  CK_TAP_LOG_FILE_NAME=$log quietly make_in "$1" check || status=$?
  cat "$log" && return "$status"
}

# local_tests VARIANT [BATS_OPTION...]
local_tests() {
  PREFIX=$top/build/$1/prefix PROGRAMS=$top/build/$1/programs bats --tap "${@:2}" tests/local
}

# Records the skip if there can be no lab.
lab_or_skip() {
  can_make_lab && return
  run_tap "$1" echo "1..0 # SKIP the throw-away Slurm needs root, with the right to make namespaces"
  return 1
}

# lab_tests FILE...
lab_tests() {
  local sample=(--filter-tags '!long')
  [ -z "${LONG:-}" ] || sample=()
  in_lab release 4 bats --tap "${sample[@]}" "$@"
}

need_nccl() { use_nccl || { download_nccl && use_nccl; }; }

part_build() { build release; }

part_unit() {
  build release unit-tests
  run_tap unit unit_tests release
}

part_local() {
  build release
  build_programs release native pmi2_cases pmix
  run_tap local local_tests release
}

part_sanitize() {
  local tags='!release,!slow'
  [ -z "${LONG:-}" ] || tags='!release'
  build sanitize unit-tests
  build_programs sanitize native pmi2_cases
  MUSTER_TEST_SCHEDULES=100 side_by_side run_tap "sanitized unit" unit_tests sanitize \
    -- run_tap "sanitized local" local_tests sanitize --filter-tags "$tags"
}

part_cluster() {
  lab_or_skip cluster || return 0
  need_nccl
  build release
  build_programs release all
  run_tap cluster lab_tests "$top/tests/cluster"
}

part_clients() {
  local file first=() second=()
  lab_or_skip clients || return 0
  need_nccl
  build release
  build_programs release all
  install_clients
  assemble_gpu_kit
  run_tap clients as_tap "muster's CUDA constants and signatures are those of the real cuda.h" \
    build_programs release cuda_abi.o || true
  # One lab would leave a core idle for half of the time.
  for file in "$top"/tests/clients/*.bats; do
    if [[ ${file##*/} < h ]]; then first+=("$file"); else second+=("$file"); fi
  done
  side_by_side run_tap "clients A" lab_tests "${first[@]}" -- run_tap "clients B" lab_tests "${second[@]}"
}

# sources PATTERN...: the project's files with such names. It may be a tarball, so not by git.
sources() {
  local pattern
  for pattern; do find doc include plugin src tests tools -type f -name "$pattern"; done | sort
}

c_sources() { sources '*.c' '*.h' '*.cpp' '*.hpp' '*.cu'; }

install_lint_tools() {
  install_packages "${lint_packages[@]}"
  install_python_tool ruff ruff==0.6.9
  install_python_tool mypy mypy==1.13.0
}

# tidy_together FILE...: C or C++. Most of clang-tidy's time goes on the standard headers, so it reads
# the files as one. Their file-local names must therefore differ.
tidy_together() {
  local file flags output unit count=0
  read -ra flags <<<"$(pkg-config --cflags-only-I pmix mpich check libsodium python3 | sed 's/-I/-isystem/g')"
  flags+=(-Iinclude -Isrc -I. -Ibuild/release -DMUSTER_VERSION='"0"' -DWITH_MUSTER -D_GNU_SOURCE=1
    -DMUSTER_GOLDEN_DIR='"."' -Wall -Wextra -Wno-unused-parameter)
  # Open MPI's headers come last, for shmem.h: mpi.h is MPICH's.
  flags+=(-idirafter "$(pkg-config --variable=includedir ompi-c)")
  if [[ $1 == *.c ]]; then flags+=(-std=gnu17); else flags+=(-std=c++20); fi
  unit=$1
  if (($# > 1)); then
    unit=build/tidy/${1//\//-}
    for file; do printf '#define main main%d\n#include "%s" // NOLINT\n#undef main\n' $((count++)) "$file"; done >"$unit"
  fi
  output=$(clang-tidy --quiet "$unit" -- "${flags[@]}" 2>&1) || { echo "$output" && return 1; }
}

# batch_of FILE: the name of the files that can be read as one with it.
batch_of() {
  case $1 in
    *.c) echo "$1" ;;
    # Each declares names that other folders' headers declare differently.
    src/host/* | src/lib/nccl/* | src/lib/compat/pmi2/*) echo "${1%/*}" ;;
    src/lib/*) echo src/lib ;;
    src/* | plugin/*) echo src ;;
    *) if grep -q '^int main(' "$1"; then echo "$1"; else echo "${1%/*}"; fi ;;
  esac
}

tidy() {
  local file
  local -A batches
  for file; do batches[$(batch_of "$file")]+=" $file"; done
  mkdir -p build/tidy
  export -f tidy_together
  printf '%s\n' "${batches[@]}" | xargs -P "$(nproc)" -L 1 bash -c 'tidy_together "$@"' -
}

part_lint() {
  local formatted compiled scripts
  install_lint_tools
  [ -e build/release/installation.hpp ] || build release
  mapfile -t formatted < <(c_sources)
  mapfile -t compiled < <(sources '*.c' '*.cpp')
  mapfile -t scripts < <(sources '*.sh' '*.bash' '*.bats')
  lint clang-format clang-format --dry-run --Werror "${formatted[@]}"
  lint shellcheck shellcheck --external-sources dev .ci/run tests/lab tests/gpu/run packaging/slurm-release \
    packaging/completion/muster "${scripts[@]}"
  lint "ruff check" build/venv/bin/ruff check --quiet
  lint "ruff format" build/venv/bin/ruff format --quiet --diff
  lint mypy check_types
  lint clang-tidy tidy "${compiled[@]}"
}

lint() { run_tap lint as_tap "$@" || true; }

# Bash ignores `set -e` anywhere inside a condition, so the part cannot be run in one.
run_part() {
  local failed_before status
  failed_before=$(count 'FAIL|ERROR')
  set +e
  (
    set -e
    install_packages "${test_packages[@]:?}"
    "part_$1"
  )
  status=$?
  set -e
  ((status == 0 || $(count 'FAIL|ERROR') > failed_before)) ||
    run_tap "$1" echo "Bail out! It could not be set up, or did not end cleanly"
}

# Lists what did not pass, and prints the totals. In CI a skip is a failure too, but for want of a GPU.
summarize() {
  local failed skipped line
  failed=$(count 'FAIL|ERROR') skipped=$(count SKIP)
  line="$(count PASS) passed, $failed failed"
  ((skipped == 0)) || line+=", $skipped skipped"
  echo
  results_of 'FAIL|ERROR|SKIP'
  if [ "${CI:-}" = true ] && (($(results_of SKIP | grep -civ '# skip no GPU') > 0)); then
    printf '%s\n' "with CI=true, only GPU tests may be skipped" "$line"
    return 1
  fi
  echo "$line"
  ((failed == 0))
}

start_results() {
  results=${TEST_RESULTS:-$(mktemp -d)}
  [ -n "${TEST_RESULTS:-}" ] || trap 'rm -r "$results"' EXIT
}

# The tests mostly wait. Meanwhile the other builds, the fuzzer, the linters and, in CI, the installing
# of the clients get what CPU is left.
run_default_parts() {
  local folder lane part
  install_packages "${test_packages[@]:?}"
  install_lint_tools
  run_part build
  folder=$(mktemp -d)
  (
    trap 'touch "$folder/built"' EXIT
    renice -n 19 -p "$BASHPID" >/dev/null
    # If this fails, so will the part that needs it.
    (build sanitize fuzz unit-tests && make_in release unit-tests) || true
    mkdir -p "$results/background"
    results=$results/background
    run_part fuzz
    touch "$folder/built"
    run_part lint
    [ "${CI:-}" != true ] || (download_clients) || true
  ) >"$folder/log" 2>&1 &
  lane=$!
  for part in local cluster; do run_part "$part"; done
  until [ -e "$folder/built" ]; do sleep 1; done
  for part in unit sanitize; do run_part "$part"; done
  wait "$lane"
  cat "$folder/log"
  rm -r "$folder"
}

run_tests() {
  local part
  for part; do
    declare -F "part_$part" >/dev/null ||
      die "there is no part '$part'; the parts are $(compgen -A function part_ | cut -c6- | xargs)"
  done
  start_results
  (($# > 0)) || run_default_parts
  for part; do run_part "$part"; done
  summarize
}

format_sources() {
  install_lint_tools
  c_sources | xargs clang-format -i
  build/venv/bin/ruff format --quiet
}
