# shellcheck shell=bash
# For ./dev: the tarball, the Debian packages and the source RPM, under build/package.

top=${top:?}

install_packaging_tools() {
  install_packages "${build_packages[@]:?}" build-essential debhelper rpm
  # SchedMD's packages bring their own, and conflict with Debian's.
  [ -e /usr/include/slurm/spank.h ] || install_packages libslurm-dev
  dpkg-query --search '*/auth_munge.so' &>/dev/null || install_packages slurm-wlm-basic-plugins
}

# make_tarball FOLDER
make_tarball() {
  [ -x configure ] || quietly autoreconf -i
  mkdir -p "$1"
  quietly env -C "$1" "$top/configure"
  quietly make -C "$1" dist
}

# make_debs TARBALL [CONFIGURE_OPTION...]: beside the tarball. Slurm's release is in their version, so
# that a rebuild for a newer Slurm is an upgrade.
make_debs() {
  local sources=${1%.tar.gz} release
  release=$(packaging/slurm-release)
  tar -C "$(dirname "$1")" -xf "$1"
  cp -r "$sources/packaging/debian" "$sources"
  cp LICENSE "$sources/debian/copyright"
  cat >"$sources/debian/changelog" <<CHANGELOG
muster (${sources##*-}-1+slurm$release) unstable; urgency=medium

  * Built for Slurm $release.

 -- $(sed -n 's/^Maintainer: //p' packaging/debian/control)  $(date -R)
CHANGELOG
  note "building the Debian packages, for Slurm $release"
  quietly env -C "$sources" CONFIGURE_OPTIONS="${*:2}" DEB_BUILD_OPTIONS="nocheck ${DEB_BUILD_OPTIONS:-}" \
    dpkg-buildpackage --build=binary --no-sign
}

# package [CONFIGURE_OPTION...]
package() {
  local folder=$top/build/package tarball
  install_packaging_tools
  rm -rf "$folder"
  make_tarball "$folder/work"
  tarball=$(echo "$folder"/work/muster-*.tar.gz)
  make_debs "$tarball" "$@"
  quietly rpmbuild -ts --define "_topdir $folder/work/rpm" "$tarball"
  mv "$tarball" "$folder"/work/{*.deb,rpm/SRPMS/*.rpm} "$folder"
  rm -rf "$folder/work"
  ls -d "${folder#"$top"/}"/*
}

# It starts from a clone, so it tests what has been committed.
part_package() {
  lab_or_skip package || return 0
  install_packaging_tools
  make_root bookworm "${slurm_packages[@]:?}" gcc libc6-dev pkgconf libmpich12
  rm -rf build/clone
  quietly git clone "file://$top" build/clone
  run_tap package bats --tap tests/package
}
