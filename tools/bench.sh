# shellcheck shell=bash
# For ./dev: the benchmarks.

top=${top:?}

# bench_in_lab NODES SCRIPT [ROW...]
bench_in_lab() {
  in_lab release "$1" "${as_user[@]:?}" salloc --quiet -N"$1" --exclusive \
    python3 -B "$top/tests/bench/$2" "${@:3}"
}

bench() {
  need_lab
  install_packages "${test_packages[@]:?}" libgloo-dev
  build release made-up-step
  build_programs release bench mpi data-bench
  if [ "${1:-}" = large ]; then
    bench_in_lab 128 large.py "${@:2}"
    return
  fi
  [[ ${1:-} == sweep* ]] || bench_in_lab 32 compare.py "$@"
  bench_in_lab 4 data.py "$@"
  bench_torch_store "$@"
}
