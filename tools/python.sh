# shellcheck shell=bash
# For ./dev: builds, installs, checks and measures the Python package.

top=${top:?}

# install_wheel_of SOURCE PREFIX FOLDER: builds SOURCE's wheel with the libmuster in PREFIX, and
# installs the wheel in FOLDER, for use in PYTHONPATH.
install_wheel_of() {
  local wheels=$3.wheel
  install_packages python3-dev
  install_python_tool pip
  rm -rf "$wheels" "$3"
  MUSTER_WHEEL_LIBRARY=$2/lib/libmuster.so \
    quietly build/venv/bin/pip wheel --no-deps --wheel-dir "$wheels" "$1"
  quietly build/venv/bin/pip install --no-index --target "$3" "$wheels"/*.whl
  chmod -R a+rX "$3"
}

install_wheel() { install_wheel_of "$top" "$top/build/release/prefix" "$top/build/clients/package"; }

check_types() {
  install_python_tool mypy mypy==1.13.0
  build/venv/bin/mypy --no-error-summary
}

# These tests compile libmuster again, from the latest commit.
part_wheel() {
  build release
  run_tap wheel env PREFIX="$top/build/release/prefix" bats --tap tests/wheel
}

# bench_torch_store [ROW...]
bench_torch_store() {
  (($# == 0)) || [[ $* == *torch* ]] || return 0
  install_side_by_side torch
  install_wheel
  in_lab release 16 "${as_user[@]:?}" salloc --quiet -N16 --exclusive \
    python3 -B "$top/tests/bench/torch_store.py" "$top/build/clients"
}
