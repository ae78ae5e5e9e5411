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

# may_include FOLDER ALLOWED...: an allowed entry is a folder or a single header. Every folder may
# include its own headers and util's.
may_include() {
  local header allowed=" ${1#src/} util ${*:2} "
  echo "$1" >>checked
  run -0 grep -hoP '#include "\K[^"]+/[^"]+' "$top/$1"/*.[ch]pp
  for header in "${lines[@]}"; do
    contains "$allowed" " ${header%/*} " || expect "$1 not to include $header" contains "$allowed" " $header "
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
  gives 0 "$(lines_of muster_spank_{arm,report_missing} plugin_{name,type,version} spank_plugin_version \
    slurm_spank_{init,init_post_opt,local_user_init,task_exit,task_init,task_init_privileged,task_post_fork})" \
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

@test "the daemons load libc and libsodium, so that a site's updates reach them" {
  for daemon in muster-agent muster-hub; do
    run -0 objdump -p "$PREFIX/libexec/muster/$daemon"
    expect_text libc.so.
    expect_text libsodium.so.
  done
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

@test "CMake finds the library, wherever it has been copied to, and minds its version" {
  mkdir moved && cp -a "$PREFIX"/{include,lib} moved
  echo '#include <muster/muster.h>
    int puts(const char *); int main(void) { return puts(muster_version()) < 0; }' >program.c
  cat >CMakeLists.txt <<'CMAKE'
cmake_minimum_required(VERSION 3.19)
project(program C)
foreach(unserved 999 0.0.1...0.0.2)
  find_package(muster ${unserved} QUIET)
  if(muster_FOUND)
    message(FATAL_ERROR "took ${muster_VERSION} for ${unserved}")
  endif()
endforeach()
find_package(muster 0.1 REQUIRED)
add_executable(program program.c)
target_link_libraries(program muster::muster)
CMAKE
  run -0 cmake -B out -DCMAKE_PREFIX_PATH="$PWD/moved"
  run -0 cmake --build out --verbose
  expect_text "$PWD/moved/include"
  expect_text "$PWD/moved/lib/libmuster.so"
  gives 0 "$(muster --version | cut -d ' ' -f 2)" out/program
}

# offers WORD...: what bash would offer for the last word.
offers() {
  # shellcheck source=packaging/completion/muster
  source "$PREFIX/share/bash-completion/completions/muster"
  COMP_WORDS=(muster "$@") COMP_CWORD=$#
  _muster muster "${*: -1}"
  echo "${COMPREPLY[@]}"
}

@test "completion offers commands, options, choices and programs" {
  gives 0 "fence fetch" offers fe
  gives 0 "--help --version" offers -
  gives 0 "--help --raw --timeout" offers fetch key --
  gives 0 "--nodes --nodelist" offers doctor --nod
  gives 0 "--distribution" offers run -n 2 --muster = warn = 1m --d
  gives 0 "block cyclic" offers run -m ""
  gives 0 "cyclic" offers run --distribution = c
  gives 0 "" offers run -n ""
  gives 0 "" offers run -n 2 sh --
  gives 0 "" offers absent --x
  run offers run -n 2 muste
  expect_text muster
}

@test "completion and muster(1) have every command and option that --help has" {
  expect_in() { contains "$1" "$2" || { echo "$3 lacks $2" && false; }; }
  read -ra commands < <(offers "")
  ((${#commands[@]} >= 10))
  manual=$(<"$top/doc/man/muster.1.scd")
  for command in "${commands[@]}"; do
    expect_in "$manual" "*muster $command*" "muster(1)"
    for option in $(muster "$command" --help | grep -oP '^  (-\w,)?\K--[\w-]+'); do
      expect_in "$manual" "*$option*" "muster(1)"
      expect_in "$(offers "$command" --)" "$option" completion
    done
  done
}

@test "the tarball has every file of the repository, and nothing that was built" {
  run -0 make -C "$PREFIX/.." distdir distdir="$PWD/dist"
  find dist ! -type d -printf '%P\n' | sort >shipped
  # In a tarball there is no repository to compare with.
  if [ -e "$top/.git" ]; then
    git -C "$top" -c safe.directory='*' ls-files ':!*/.gitkeep' | sort >tracked
    gives 0 "" comm -13 shipped tracked
  fi
  gives 1 "" grep -E '\.(o|lo|Po|Plo|pyc|[137])$|/\.(deps|libs|dirstamp)' shipped
}

@test "make install writes only under the prefix, and make uninstall takes it all back" {
  run -0 make -C "$PREFIX/.." install DESTDIR="$PWD/stage"
  [ -x "stage$PREFIX/bin/muster" ]
  gives 0 "" find stage ! -type d ! -path "stage$PREFIX/*"
  run -0 make -C "$PREFIX/.." uninstall DESTDIR="$PWD/stage"
  gives 0 "" find stage ! -type d
}

@test "muster run uses the daemons of a tree that has been moved" {
  mkdir moved && cp -a "$PREFIX"/{bin,libexec} moved
  # shellcheck disable=SC2016
  gives 0 "$(lines_of "$(pwd -P)"/moved/libexec/muster/muster-{agent,hub})" bounded moved/bin/muster run \
    sh -c 'for daemon in $(pgrep -P "$PPID" "^muster-"); do readlink "/proc/$daemon/exe"; done'
}

@test "each folder includes only the folders below it, and no protocol includes another" {
  local node_health=(health/node_{reporter,waits}.hpp health/messages.hpp)
  local core=(wire step health exchange kvs core)
  for folder in util wire table io; do may_include "src/$folder"; done
  for folder in step process; do may_include "src/$folder" wire; done
  may_include src/launch wire process
  may_include src/overlay wire io step
  may_include src/health wire step io/server.hpp
  gives 0 "$top/src/health/status_server.hpp" grep -rl '#include "io/' "$top/src/health"
  may_include src/exchange wire step "${node_health[@]}"
  may_include src/kvs wire table step "${node_health[@]}"
  may_include src/netselect wire io step overlay/derive.hpp
  may_include src/core "${core[@]}"
  for folder in native pmi pmix torch vw; do may_include "src/proto/$folder" "${core[@]}" io overlay/derive.hpp; done
  may_include src/host wire io process core/host.hpp health/node_ranks.hpp
  may_include src/cleanup process host/directory.hpp
  may_include src/topology wire process
  may_include src/unwind wire process
  may_include src/stacks "${core[@]}" host/helper.hpp
  may_include src/spawn "${core[@]}" io process overlay
  may_include src/spawned wire
  may_include src/env wire netselect proto/pmix
  may_include src/hub "${core[@]}" process overlay netselect proto/{pmix,torch} stacks spawn
  may_include src/agent "${core[@]}" io process host overlay netselect env proto/{native,pmi,pmix,torch,vw} stacks
  may_include src/lib/client wire table
  may_include src/lib/cuda
  may_include src/lib/comm wire lib/{client,cuda}
  may_include src/lib/nccl wire lib/{client,cuda}
  may_include src/lib/api wire lib/{client,comm,nccl}
  may_include src/lib/compat wire lib/client
  for folder in pmi pmi2; do may_include "src/lib/compat/$folder" wire lib/{client,compat}; done
  may_include src/cli wire process launch lib/{client,comm}
  may_include src/cli/doctor cli process lib/nccl
  may_include plugin wire launch
  gives 0 "$(<checked)" env -C "$top" bash -c 'find src plugin -name "*.cpp" -printf "%h\n" | sort -u'
}

@test "only the plugins include Slurm" {
  gives 1 "" grep -rlE '#include <slurm/(slurm|spank)' "$top/src" "$top/include"
}
