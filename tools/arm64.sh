# shellcheck shell=bash
# For ./dev: a cross-build for 64-bit Arm, whose tests run under qemu-user.

top=${top:?}

arm64_libraries=(libsodium-dev libsodium23 libhwloc-dev libhwloc15 libudev1 libcap2 check libsubunit-dev
  libdw-dev libdw1 libelf-dev libelf1 zlib1g zlib1g-dev liblzma5 liblzma-dev libbz2-1.0)

# Unpacks the libraries into build/arm64/root, with package lists of its own, so that the host gets no
# second architecture.
download_arm64_libraries() {
  local folder=$top/build/arm64 package
  local apt=(apt-get -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o "Dir::State=$folder/apt"
    -o Dir::State::status=/dev/null -o "Dir::Cache=$folder/apt" -o APT::Sandbox::User=root)
  [ ! -e "$folder/root" ] || return 0
  note "unpacking into build/arm64/root: ${arm64_libraries[*]}"
  mkdir -p "$folder"/apt/lists/partial
  quietly "${apt[@]}" update
  quietly env -C "$folder/apt" "${apt[@]}" download "${arm64_libraries[@]}"
  for package in "$folder"/apt/*.deb; do dpkg-deb --extract "$package" "$folder/partial"; done
  cp -a /usr/aarch64-linux-gnu/lib "$folder/partial"
  mv "$folder/partial" "$folder/root"
}

# with_emulation COMMAND...: in namespaces of its own, where the kernel runs Arm programs through qemu.
# The daemons have no environment, so their libraries must be where the loader looks by itself.
with_emulation() {
  # shellcheck disable=SC2016
  unshare --map-root-user --mount bash -ec '
    mount -t binfmt_misc none /proc/sys/fs/binfmt_misc
    cat /usr/lib/binfmt.d/qemu-aarch64.conf >/proc/sys/fs/binfmt_misc/register
    mount -t overlay -o "lowerdir=/usr/lib:$0/lib:$0/usr/lib" none /usr/lib
    exec "$@"' "$top/build/arm64/root" "$@"
}

# The compiler's vector instructions for the sums of floats, doubles and 32-bit integers.
reductions_are_vectorised() {
  local code pattern
  code=$(aarch64-linux-gnu-objdump --disassemble build/arm64/prefix/lib/libmuster.so)
  for pattern in 'fadd\sv\d+\.4s' 'fadd\sv\d+\.2d' 'fmul\sv\d+\.4s' 'smax\sv\d+\.4s' 'umin\sv\d+\.16b'; do
    grep -qP "$pattern" <<<"$code" || die "libmuster has no instruction like $pattern"
  done
}

test_on_arm64() {
  local root=$top/build/arm64/root
  install_packages "${build_packages[@]:?}" g++-aarch64-linux-gnu qemu-user-static bats gawk
  download_arm64_libraries
  export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig
  export CPATH=$root/usr/include/aarch64-linux-gnu LDFLAGS=-Wl,-rpath-link,$root/usr/lib/aarch64-linux-gnu:$root/lib/aarch64-linux-gnu
  build arm64 unit-tests
  unset PKG_CONFIG_SYSROOT_DIR PKG_CONFIG_LIBDIR
  build_programs arm64 native
  start_results
  run_tap arm64 as_tap "the reductions are vectorised" reductions_are_vectorised || true
  # The suite `connections` and the tests tagged native need sock_diag, which qemu-user lacks, or Slurm's libraries for Arm.
  run_tap "arm64 unit" with_emulation env CK_TIMEOUT_MULTIPLIER=20 CK_VERBOSITY=silent CK_TAP_LOG_FILE_NAME=- \
    CK_EXCLUDE_TAGS=connections build/arm64/unit-tests || true
  run_tap "arm64 local" with_emulation env PREFIX="$top/build/arm64/prefix" PROGRAMS="$top/build/arm64/programs" \
    bats --tap --filter-tags '!release,!native' tests/local || true
  summarize
}
