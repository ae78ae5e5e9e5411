# shellcheck shell=bash
# For ./dev: the cluster tests on the Slurm of a newer Debian, in a root under build/roots.
#
# The root gets a copy of what build/release has installed, at the same path. Only the plugins
# depend on Slurm's version, so only they are compiled again, on the host, with the root's headers.
# At run time Slurm, munge, libpmix, Open MPI and, on trixie, MPICH are the root's own.

top=${top:?}

root_packages=("${slurm_packages[@]:?}" bats binutils gcc libc6-dev nftables procps python3 libpmi0t64
  libpmi2-0t64 libpmix2t64 libdw1t64 libsodium-dev mpich openmpi-bin squashfs-tools lammps)

# enter_root ROOT [FOLDER...]: in new namespaces; the folders are seen at their own paths.
# Not chroot, under which the kernel refuses to make user namespaces.
enter_root() {
  local root=$1 folder
  mount --bind "$root" "$root"
  mount -t tmpfs tmpfs "$root/tmp"
  for folder in /dev /sys /proc "${@:2}"; do
    mkdir -p "$root$folder"
    mount --rbind "$folder" "$root$folder"
  done
  cd "$root" || return
  pivot_root . .
  umount --lazy .
  cd / || return
  export PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8 TMPDIR=/tmp
}

# apart SCRIPT [ARGUMENT...]: it can call enter_root. No mount or process outlives it.
apart() {
  env top="$top" unshare --mount --pid --fork --kill-child --mount-proc \
    bash -euo pipefail -c "$(declare -f enter_root); $1" bash "${@:2}"
}

# in_root RELEASE COMMAND...: a program, or a function of tools/setup.sh.
in_root() {
  # shellcheck disable=SC2016
  apart 'enter_root "$top/build/roots/$1" "$top"/{doc,tests,tools}
    cd "$top"; source tools/setup.sh; "${@:2}"' "$@"
}

# The daemons need the host's release of libsodium. And sid's MPICH 5.0.2 puts each rank on a node of
# its own, under stock pmi2 too.
use_host_libraries() {
  cp "$(pkg-config --variable=libdir mpich)/libmpich.so.12" \
    "$(pkg-config --variable=libdir libsodium)"/libsodium.so.?? "$top/build/roots/$1/usr/local/lib"
  in_root "$1" ldconfig
}

# make_root RELEASE PACKAGE...
make_root() {
  local root=$top/build/roots/$1
  if [ ! -e "$root" ]; then
    install_packages debootstrap debian-archive-keyring
    note "installing a minimal Debian $1 into build/roots/$1"
    rm -rf --one-file-system "$root.partial"
    mkdir -p "$root.partial"
    quietly unshare --mount --pid --fork --kill-child --mount-proc \
      debootstrap --force-check-gpg --variant=minbase "$1" "$root.partial"
    echo force-unsafe-io >"$root.partial/etc/dpkg/dpkg.cfg.d/throw-away"
    mv "$root.partial" "$root"
  fi
  # The root reaches Debian as the host does.
  cp /etc/hosts /etc/resolv.conf "$root/etc"
  apt-config dump Acquire::http Acquire::Check-Date Acquire::Check-Valid-Until \
    >"$root/etc/apt/apt.conf.d/host"
  in_root "$1" install_packages "${@:2}"
  # Debian's own settings may keep Open MPI to loopback.
  find "$root/etc" -name openmpi-mca-params.conf -exec sed -i /^btl_tcp_if_include/d {} +
  [ "$1" != sid ] || use_host_libraries "$1"
}

install_in_root() {
  local root=$top/build/roots/$1 folder=$top/build/$1
  note "building the plugins in build/$1"
  rm -rf "$root$top/build" "$folder"
  mkdir -p "$root$top/build/release"
  cp -a build/release/{prefix,programs} "$root$top/build/release"
  cp -al build/nccl "$root$top/build"
  cp -a build/release "$folder"
  rm "$folder"/{plugin/*.lo,units/plugin.lo}
  # A copy, because the root's other headers belong to its own C library.
  mkdir "$folder/headers"
  cp -a "$root/usr/include/slurm" "$folder/headers"
  quietly make -C "$folder" -j"$(nproc)" install-slurmpluginLTLIBRARIES \
    SLURM_CPPFLAGS="-isystem $folder/headers" DESTDIR="$root"
  quietly make -B -C "$root$top/build/release/programs" -f "$top/tests/programs/Makefile" \
    PREFIX="$top/build/release/prefix" EXTRA_FLAGS="-isystem $folder/headers" stand_in_pyxis.so
}

prepare_release() {
  [[ $1 == @(trixie|sid) ]] || die "usage: ./dev test-on trixie|sid|arm64|vm [trixie|sid]"
  need_lab
  install_packages "${test_packages[@]:?}"
  make_root "$1" "${root_packages[@]}"
  # A libnccl that the host has installed cannot be seen from the root.
  [ -d build/nccl ] || download_nccl
  use_nccl
  build release
  build_programs release all
  install_in_root "$1"
}

test_on_release() {
  prepare_release "${1:-}"
  # Later releases of libpmix read no shared store.
  local tags='!libpmix4'
  [ "$1" != sid ] || tags+=',!before-openmpi6'
  if ! compgen -G "build/roots/$1/usr/lib/*/slurm-wlm/mpi_pmix.so" >/dev/null; then
    note "$1's Slurm has no pmix plugin, so the tests tagged stock-pmix are left out"
    tags+=',!stock-pmix'
  fi
  start_results
  run_tap "$(in_root "$1" slurmd -V)" \
    in_root "$1" in_lab release 4 bats --tap --filter-tags "$tags" "$top/tests/cluster" || true
  summarize
}
