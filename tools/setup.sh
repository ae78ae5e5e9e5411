# shellcheck shell=bash
# For ./dev: installs what is needed, builds, and starts the lab.

top=${top:?}

build_packages=(g++ make autoconf autoconf-archive automake libtool pkgconf libfmt-dev libcli11-dev
  libsodium-dev libhwloc-dev libdw-dev nlohmann-json3-dev scdoc)
mpich_packages=(mpich libmpich-dev)
slurm_packages=(slurmd slurmctld slurm-client libslurm-dev munge iproute2 hostname mount)
# shellcheck disable=SC2034
test_packages=("${build_packages[@]}" "${mpich_packages[@]}" "${slurm_packages[@]}"
  libpmi2-0-dev libpmi0-dev libpmix-dev openmpi-bin libopenmpi-dev check bats clang libclang-rt-dev cmake gawk git nftables procps python3
  squashfs-tools lammps patchelf python3-dev python3-venv)

# shellcheck disable=SC2034
as_user=(setpriv --reuid=nobody --regid=nogroup --clear-groups env HOME=/run/lab/work USER=nobody)

note() { echo "dev: $*" >&2; }

die() {
  note "$@"
  exit 1
}

# Shows a command's output only if it fails.
quietly() {
  local output
  output=$("$@" 2>&1) || {
    echo "$output" >&2
    return 1
  }
}

# Debian would start Slurm's and munge's daemons on installing them, unless policy-rc.d says no.
apt_install() {
  local policy=/usr/sbin/policy-rc.d
  if [ ! -e $policy ]; then
    trap 'rm -f /usr/sbin/policy-rc.d' EXIT
    printf '#!/bin/sh\nexit 101\n' >$policy
    chmod +x $policy
  fi
  apt-get update
  DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "$@"
}

install_packages() {
  local package missing=() become_root=()
  if ! command -v dpkg-query >/dev/null; then
    note "this is not Debian; going on as if these were installed: $*"
    return
  fi
  for package; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]} > 0)) || return 0
  if ((EUID != 0)); then
    become_root=(sudo)
    sudo -v 2>/dev/null || die "packages are missing; as root: apt-get install ${missing[*]}"
  fi
  note "installing with apt-get: ${missing[*]}"
  quietly "${become_root[@]}" bash -ec "$(declare -f apt_install); apt_install ${missing[*]}"
}

# install_python_tool PROGRAM REQUIREMENT
install_python_tool() {
  [ ! -x "build/venv/bin/$1" ] || return 0
  install_packages python3-venv
  [ -x build/venv/bin/pip ] || quietly /usr/bin/python3 -m venv build/venv
  [ -z "${2:-}" ] || {
    note "installing from PyPI into build/venv: $2"
    quietly build/venv/bin/pip install "$2"
  }
}

# Debian does not carry NCCL. NVIDIA's wheel has the library, which needs no GPU to make ids.
download_nccl() {
  local requirement=nvidia-nccl-cu12==2.28.9
  install_python_tool pip
  note "installing from PyPI into build/nccl: $requirement (300 MB)"
  quietly build/venv/bin/pip install --no-deps --upgrade --target build/nccl $requirement
}

# For the CUDA example: NVIDIA's compiler needs no GPU either. It takes nccl.h from the wheel above.
download_cuda() {
  local requirements=(nvidia-{cuda-nvcc,cuda-crt,nvvm}"==13.0.88" "nvidia-cuda-runtime==13.0.96"
    "nvidia-cuda-cccl==13.0.85")
  [ -d build/nccl ] || download_nccl
  install_python_tool pip
  note "installing from PyPI into build/cuda: ${requirements[*]} (100 MB)"
  quietly build/venv/bin/pip install --no-deps --upgrade --target build/cuda "${requirements[@]}"
}

# Succeeds if libmuster will find NCCL.
use_nccl() {
  local downloaded=$top/build/nccl/nvidia/nccl/lib/libnccl.so.2
  [ ! -e "$downloaded" ] || export MUSTER_NCCL_LIBRARY=${MUSTER_NCCL_LIBRARY:-$downloaded}
  [ -n "${MUSTER_NCCL_LIBRARY:-}" ] || [[ $(/sbin/ldconfig -p) == *libnccl.so.2* ]]
}

# Of UBSan's checks, vptr and function need a runtime that the tests' C programs do not link, and the
# three on pointers, which ASan mostly repeats, would add half to the time of the build.
flags_for() {
  case $1 in
    release | arm64) echo "-O2 -g1" ;;
    sanitize)
      echo -O0 -g1 -D_GLIBCXX_ASSERTIONS -fsanitize=address,undefined,fuzzer-no-link \
        -fno-sanitize=vptr,function,null,alignment,pointer-overflow -fno-sanitize-recover=all
      ;;
    threads) echo "-O1 -g1 -fsanitize=thread" ;;
  esac
}

# libFuzzer needs clang, and that has a second compiler look at the code.
compilers_for() {
  case $1 in
    sanitize) echo CC=clang CXX=clang++ ;;
    arm64) echo CC=aarch64-linux-gnu-gcc CXX=aarch64-linux-gnu-g++ ;;
  esac
}

# build VARIANT [MAKE_TARGET...]: in build/VARIANT, installed under build/VARIANT/prefix.
build() {
  local variant=$1 folder=$top/build/$1 slurm=--without-slurm host=()
  shift
  # A sanitized plugin cannot be loaded into a Slurm that is not.
  if [ "$variant" = release ] && [ -e /usr/include/slurm/spank.h ]; then slurm=--with-slurm; fi
  [ "$variant" != arm64 ] || host=(--host=aarch64-linux-gnu)
  note "building in build/$variant"
  [ -x configure ] || { note "generating configure" && quietly autoreconf -i; }
  mkdir -p "$folder"
  if ! grep -qsF -e "--prefix=$folder/prefix $slurm " "$folder/config.log" || [ ! -e "$folder/Makefile" ]; then
    note "configuring"
    # shellcheck disable=SC2046
    quietly env -C "$folder" ../../configure --prefix="$folder/prefix" $slurm $(compilers_for "$variant") \
      "${host[@]}" CXXFLAGS="$(flags_for "$variant") -Werror"
  fi
  make_in "$variant" all
  quietly make_in "$variant" install
  # Apart, since `install` starts a second make that would work on the same files.
  (($# == 0)) || make_in "$variant" "$@"
}

# make_in VARIANT TARGET...: prints a line for each file that it compiles or links.
make_in() { flock "$top/build/$1" make --silent -C "$top/build/$1" -j"$(nproc)" "${@:2}" >&2; }

# build_programs VARIANT TARGET...: in build/VARIANT/programs.
build_programs() {
  local folder=$top/build/$1 flags compilers
  flags=$(flags_for "$1") compilers=$(compilers_for "$1")
  shift
  mkdir -p "$folder/programs"
  # shellcheck disable=SC2086
  quietly make -C "$folder/programs" -f "$top/tests/programs/Makefile" -j"$(nproc)" $compilers \
    PREFIX="$folder/prefix" EXTRA_FLAGS="$flags" "$@"
}

can_make_lab() { ((EUID == 0)) && unshare --net --mount --pid --fork --mount-proc true 2>/dev/null; }

need_lab() { can_make_lab || die "the throw-away Slurm needs root, with the right to make namespaces"; }

# in_lab VARIANT NODES COMMAND...
in_lab() {
  PREFIX=$top/build/$1/prefix PROGRAMS=$top/build/$1/programs \
    tests/lab --nodes "$2" --muster "build/$1/prefix" --share build --share tests --share doc "${@:3}"
}
