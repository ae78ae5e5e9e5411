# shellcheck shell=bash
# For ./dev: the benchmarks.

top=${top:?}
lab_options=()

# bench_in_lab NODES SCRIPT [ROW...]: with the lab's options in lab_options. A benchmark may rewrite
# plugstack.conf.
bench_in_lab() {
  # shellcheck disable=SC2016
  in_lab release "$1" "${lab_options[@]}" sh -c 'chmod a+w "$LAB/plugstack.conf" && exec "$@"' - \
    "${as_user[@]:?}" salloc --quiet -N"$1" --exclusive python3 -B "$top/tests/bench/$2" "${@:3}"
}

bench_unused() {
  local lab_options=(--conf MpiDefault=muster)
  bench_in_lab 16 unused.py
}

# A packet passes two cables on its way from node to node.
bench_delay() {
  local lab_options=(--cable "$top/build/release/programs/delay_line 500")
  bench_in_lab 32 delay.py
  bench_in_lab 4 data.py "allreduce, 4 x 2"
}

# bench_with_client CLIENT NODES SCRIPT [PROGRAM]
bench_with_client() {
  install_side_by_side "$1"
  [ -z "${4:-}" ] || build_programs release "$4"
  bench_in_lab "$2" "$3" "$top/build/clients"
}

bench() {
  need_lab
  install_packages "${test_packages[@]:?}" libgloo-dev
  build release made-up-step scale
  build_programs release bench mpi data-bench
  case ${1:-} in
    large | curve) bench_in_lab 128 "$1.py" "${@:2}" ;;
    matrix) bench_in_lab 16 matrix.py "${@:2}" ;;
    spawn) bench_with_client mpich5 1 spawn.py spawns.mpich5 ;;
    watch) bench_with_client torch 1 watch.py ;;
    unused | delay) "bench_$1" ;;
    sweep*) bench_in_lab 4 data.py "$@" ;;
    *)
      bench_in_lab 32 compare.py "$@"
      (($# > 0)) || bench_unused
      bench_in_lab 4 data.py "$@"
      bench_torch_store "$@"
      ;;
  esac
}
