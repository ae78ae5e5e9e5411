# shellcheck shell=bash
# For ./dev: the benchmarks.

top=${top:?}

bench() {
  need_lab
  install_packages "${test_packages[@]:?}"
  build release
  build_programs release bench mpi
  in_lab release 32 "${as_user[@]:?}" salloc --quiet -N32 --exclusive \
    python3 "$top/tests/bench/compare.py" "$@"
}
