#!/usr/bin/env bats
# From a fresh clone to a running job, by each way of installing. `./dev test package` makes the
# clone and a minimal Debian with Slurm. The tests run in order, and later ones use what earlier
# ones made.
# shellcheck disable=SC2016,SC2317

top=$(realpath "$BATS_TEST_DIRNAME/../..")
clone=$top/build/clone
made=$clone/build/package
root=$top/build/roots/site
PREFIX=$clone/build/site/prefix

load ../helpers

setup() {
  # shellcheck source=/dev/null
  source "$top/tools/setup.sh" && source "$top/tools/releases.sh"
  release=$("$top/packaging/slurm-release")
}

# at_site SCRIPT: runs it inside the minimal Debian, which cannot see the checkout.
at_site() { apart 'enter_root "$1"; unset "${!MUSTER_@}"; timeout --signal=KILL 300 bash -ec "$2"' "$root" "$1"; }

# in_site_lab FUNCTION: runs it on a two-node Slurm inside the minimal Debian.
in_site_lab() {
  declare -f as_user "$1" >"$root/opt/steps"
  at_site "/opt/lab --nodes 2 bash -ec 'source /opt/steps; $1'"
}

@test "a fresh clone builds, installs and runs a step" {
  cd "$clone"
  quietly autoreconf -i
  mkdir -p build/site && cd build/site
  quietly ../../configure --prefix="$PREFIX" --with-slurm
  quietly make -j"$(nproc)" install
  run -0 timeout --signal=KILL 120 "$top/tests/lab" --nodes 2 --muster "$PREFIX" muster doctor --nodes 2
  expect_text 'srun --mpi=muster passes `muster check` with 2 ranks on 2 nodes'
}

@test "make distcheck: the tarball builds, passes its tests, installs, runs and uninstalls" {
  run -0 make -C "$clone/build/site" -j"$(nproc)" distcheck
  expect_text "4 ranks on 2 nodes"
  expect_text "archives ready for distribution"
}

@test "./dev package makes packages whose plugins are tied to Slurm's release" {
  run -0 "$clone/dev" package
  depends=$(dpkg-deb --field "$made"/muster-slurm-plugins_*.deb Depends)
  [[ $depends =~ slurm-wlm-basic-plugins\ \(\>=\ ([^\)]+)\),\ slurm-wlm-basic-plugins\ \(\<\<\ ([^\)]+)\) ]]
  accepts() { dpkg --compare-versions "$1" ge "${BASH_REMATCH[1]}" && dpkg --compare-versions "$1" lt "${BASH_REMATCH[2]}"; }
  accepts "$release-99+deb12u9"
  run -1 accepts "${release%.*}.$((${release##*.} + 1))-1"
  run -1 accepts "${release%.*}.$((${release##*.} - 1))-1"
}

@test "the .debs install on a clean Debian, and enable nothing" {
  rm -rf --one-file-system "$root"
  cp -a "$top/build/roots/bookworm" "$root"
  rm -r "${root:?}$top"
  cp "$made"/{muster,muster-slurm-plugins,libmuster1,libmuster-dev}_*.deb "$top/tests/lab" "$root/opt"
  find "$root/etc/slurm" -type f -exec md5sum {} + >"$BATS_TEST_TMPDIR/before"
  run -0 at_site "$(declare -f apt_install); apt_install /opt/*.deb"
  gives 0 "$(<"$BATS_TEST_TMPDIR/before")" find "$root/etc/slurm" -type f -exec md5sum {} +

  steps() {
    as_user srun --quiet -N2 sh -c 'env | grep MUSTER || echo untouched'
    as_user muster doctor | grep -A2 PROBLEM || true
  }
  run -0 in_site_lab steps
  expect_text "$(repeated 2 untouched)"
  expect_text "no line names spank_muster.so"
}

@test "with the .debs and the documented plugstack.conf line, MPICH and the wire_up example run" {
  grep -oP -m1 '^ +\Koptional spank_muster.so$' "$root/usr/share/doc/muster/doc/admin.md" >"$root/opt/line"
  mpicc.mpich "$top/doc/examples/mpi_hello.c" -o "$root/opt/mpi_hello"
  at_site 'cc /usr/share/doc/muster/doc/examples/wire_up.c -o /opt/wire_up $(pkg-config --cflags --libs muster)'
  steps() {
    cat /opt/line >>"$LAB/plugstack.conf"
    as_user muster doctor --nodes 2
    as_user srun --quiet --mpi=muster -N2 --ntasks-per-node=2 /opt/wire_up
    as_user srun --quiet --mpi=muster -N2 --ntasks-per-node=2 /opt/mpi_hello
  }
  run -0 in_site_lab steps
  expect_text "0 problems, 0 warnings"
  expect_text "sum of [1, rank, rank^2]: [4, 6, 14]"
  expect_text "4 ranks on 2 nodes; their numbers sum to 6"
}

@test "a step that runs during an upgrade from the first release's .debs finishes, and the next one works" {
  # shellcheck source=/dev/null
  source "$top/tools/old_release.sh"
  old=$BATS_TEST_TMPDIR/old
  quietly git clone "file://$top" "$old"
  quietly git -C "$old" checkout "${oldest_release:?}"
  run -0 "$old/dev" package
  mkdir "$root/opt/old"
  cp "$old"/build/package/{muster,muster-slurm-plugins,libmuster1,libmuster-dev}_*.deb "$root/opt/old"
  run -0 at_site "$(declare -f apt_install); apt_install --allow-downgrades /opt/old/*.deb"
  steps() {
    cat /opt/line >>"$LAB/plugstack.conf"
    muster --version
    as_user srun --quiet --mpi=muster -N2 --ntasks-per-node=2 sh -c \
      'muster fence && touch started && until [ -e upgraded ]; do sleep 0.1; done && /opt/wire_up && /opt/mpi_hello' &
    until [ -e started ]; do sleep 0.1; done
    apt-get install -y -qq /opt/*.deb >/dev/null
    scontrol reconfigure
    touch upgraded
    wait $!
    muster --version
    as_user srun --quiet --mpi=muster -N2 --ntasks-per-node=2 /opt/mpi_hello
  }
  run -0 in_site_lab steps
  expect_text "muster 0.1.0"
  expect_text "sum of [1, rank, rank^2]: [4, 6, 14]"
  expect "two releases" test "$(grep '^muster [0-9]' <<<"$output" | sort -u | wc -l)" -eq 2
  gives 0 2 grep -c "4 ranks on 2 nodes; their numbers sum to 6" <<<"$output"
}

@test "purging the .debs leaves no file, and Slurm still works with the plugstack.conf line left in" {
  run -0 at_site 'apt-get purge -y muster muster-slurm-plugins libmuster1 libmuster-dev'
  gives 0 "" find "$root"/{etc,usr} -iname '*muster*'
  steps() {
    cat /opt/line >>"$LAB/plugstack.conf"
    as_user srun --quiet -N2 hostname
  }
  run -0 in_site_lab steps
  expect_text n1
  expect_text n2
  rm -rf --one-file-system "$root"
}

@test "the source RPM builds, and its plugin package is tied to Slurm's release" {
  # Debian's rpm knows of no installed package.
  run -0 rpmbuild --rebuild --nodeps --define "_topdir $BATS_TEST_TMPDIR" "$made"/*.src.rpm
  cd "$BATS_TEST_TMPDIR"/RPMS/*
  run -0 rpm --query --requires --package muster-slurm-plugins-[0-9]*.rpm
  expect_text ") = $release"
  run -0 rpm --query --provides --package muster-libs-[0-9]*.rpm
  expect_text libmuster.so.1
  expect_no_text libpmi
}
