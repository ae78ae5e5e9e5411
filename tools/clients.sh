# shellcheck shell=bash
# For ./dev: the MPI libraries that Debian 12 lacks, from conda-forge, under build/clients.

top=${top:?}

# install_client NAME REQUIREMENT...: in build/clients/NAME, whose file `installed` lists them.
install_client() {
  local folder=$top/build/clients/$1
  shift
  [ "$(cat "$folder/installed" 2>/dev/null)" != "$*" ] || return 0
  command -v micromamba >/dev/null ||
    die "installing $* needs micromamba in PATH; it is one file, from conda-forge's package of" \
      "that name: see \"Micromamba Installation\" in the mamba manual"
  note "installing from conda-forge into ${folder#"$top"/}: $*"
  rm -rf "$folder"
  quietly micromamba create --yes --root-prefix "$top/build/clients/cache" --prefix "$folder" \
    --override-channels --channel conda-forge "$@"
  # Jobs in the lab run as nobody.
  chmod -R a+rX "$folder"
  echo "$*" >"$folder/installed"
}

# Also builds the programs of tests/programs/mpi.mk against each, in build/release/programs.
install_clients() {
  install_client mpich5 'mpich=5' 'mpi4py=4'
  install_client openmpi5 'openmpi=5' 'mpi4py=4'
  install_client intel 'impi_rt=2021'
  build_programs release clients
}
