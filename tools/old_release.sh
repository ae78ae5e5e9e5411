# shellcheck shell=bash
# For ./dev: what a user of the oldest release has, in build/old-release. That is its library, its
# drop-ins, its wheel, and programs built on them; tests/clients/old_release.bats runs those against
# today's daemons.

top=${top:?}

oldest_release=7164f48

build_old_release() {
  local folder=$top/build/old-release
  [ "$(cat "$folder/built" 2>/dev/null)" != $oldest_release ] || return 0
  git cat-file -e $oldest_release 2>/dev/null ||
    die "the tests of older clients need commit $oldest_release; try \`git fetch --unshallow\`"
  note "building the clients of commit $oldest_release in build/old-release"
  rm -rf "$folder"
  mkdir -p "$folder"/{source/build/quick,programs}
  git archive $oldest_release | tar -x -C "$folder/source"
  (
    cd "$folder/source/build/quick" || exit
    quietly autoreconf -i ../..
    quietly ../../configure --prefix="$folder/prefix" --without-slurm --disable-fast-start CXXFLAGS=-O0
    quietly make -f ../../tools/unity.mk -j"$(nproc)" \
      install-{libLTLIBRARIES,compatLTLIBRARIES,pkgincludeHEADERS,pkgconfigDATA}
  )
  quietly make -C "$folder/programs" -f "$folder/source/tests/programs/Makefile" \
    PREFIX="$folder/prefix" wire_up neighbours compat
  install_wheel_of "$folder/source" "$folder/prefix" "$folder/package"
  echo $oldest_release >"$folder/built"
}
