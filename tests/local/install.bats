#!/usr/bin/env bats
# What a release build installs, and how the sources depend on each other.

# bats file_tags=release

load local

top=$(realpath "$BATS_TEST_DIRNAME/../..")

exported() { nm -D --defined-only --extern-only "$PREFIX/$1" | awk '$2 != "A" { print $3 }'; }

# Beyond the C library, which is split differently from one system to the next.
needed() {
  objdump -p "$PREFIX/$1" | awk '$1 == "NEEDED" && $2 !~ /^(ld-|lib(c|m|dl|pthread)\.)/ { print $2 }'
}

# The first folder in each of a layer's #include "..." lines.
layers_used_by() { grep -rhoP '#include "\K[a-z]+(?=/)' "$top/$1" | sort -u; }

# may_use LAYER OTHERS...
may_use() {
  run layers_used_by "$1"
  expect "some includes in $1" test -n "$output"
  for layer in "${lines[@]}"; do
    expect "$1 not to include $layer" contains " ${1##*/} ${*:2} " " $layer "
  done
}

@test "libmuster exports what its headers declare, with a version, and nothing else" {
  declared=$(grep -hoP '^(int |const char \*)\Kmuster_\w+(?=\()' "$PREFIX"/include/muster/*.h)
  run -0 exported lib/libmuster.so
  expect_text muster_init@@MUSTER_1
  output=$(sed -n 's/@@MUSTER_[0-9.]*$//; p' <<<"$output")
  expect_sorted "$declared"
}

@test "the SPANK plugin exports only its hooks" {
  gives 0 "$(lines_of muster_spank_arm plugin_{name,type,version} spank_plugin_version \
    slurm_spank_{init,init_post_opt,local_user_init,task_exit,task_init,task_post_fork})" \
    exported lib/slurm/spank_muster.so
}

@test "the MPI plugin exports only what Slurm looks up" {
  gives 0 "$(lines_of init fini plugin_{id,name,type,version} mpi_p_client_{fini,prelaunch} \
    mpi_p_conf_{get,get_printable,options,set} mpi_p_slurmstepd_{prefork,task})" \
    exported lib/slurm/mpi_muster.so
}

@test "the library needs only the C++ runtime, and the plugins not even that" {
  gives 0 "$(lines_of libgcc_s.so.1 libstdc++.so.6)" needed lib/libmuster.so
  gives 0 "" needed lib/slurm/spank_muster.so
  gives 0 "" needed lib/slurm/mpi_muster.so
}

@test "pkg-config's flags build a strict C99 program" {
  cat >program.c <<'C'
#include <muster/nccl.h>
#include <stdio.h>
int main(void) { return puts(muster_version()) < 0; }
C
  export PKG_CONFIG_PATH=$PREFIX/lib/pkgconfig
  read -ra flags < <(pkg-config --cflags --libs muster)
  cc -std=c99 -pedantic -Wall -Wextra -Werror program.c -o program "${flags[@]}"
  gives 0 "$(pkg-config --modversion muster)" env LD_LIBRARY_PATH="$PREFIX/lib" ./program
}

@test "make install writes only under the prefix, and make uninstall takes it all back" {
  run -0 make -C "$PREFIX/.." install DESTDIR="$PWD/stage"
  [ -x "stage$PREFIX/bin/muster" ]
  gives 0 "" find stage ! -type d ! -path "stage$PREFIX/*"
  run -0 make -C "$PREFIX/.." uninstall DESTDIR="$PWD/stage"
  gives 0 "" find stage ! -type d
}

@test "includes point one way" {
  may_use src/base
  may_use src/wire base
  may_use src/store base
  may_use src/core base wire store
  may_use src/io base wire
  may_use src/launch base wire
  may_use src/client base wire store
  may_use src/collective base wire store client
  may_use src/nccl base wire store client
  may_use src/api base wire store client collective nccl
  may_use src/cli base wire store client collective launch nccl
  may_use src/dialect base wire store core io
  may_use src/hub base wire store core io launch
  may_use src/agent base wire store core io launch dialect
  may_use src/pmix base wire store core launch dialect
  may_use src/compat base wire store client dialect
  may_use plugin base wire launch
}

@test "only the plugins include Slurm" {
  gives 1 "" grep -rlE '#include <slurm/(slurm|spank)' "$top/src" "$top/include"
}
