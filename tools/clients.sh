# shellcheck shell=bash
# For ./dev: the MPI libraries and frameworks that Debian 12 lacks, each in build/clients/NAME.
#
# To add one, write a function client_NAME and put NAME in `clients`.

top=${top:?}

clients=(mpich5 openmpi4 openmpi5 pmix6 intel torch jax paddle vw apptainer)

client_mpich5() { from_conda 'mpich=5' 'mpi4py=4'; }

# It has libpmix 3.2 built in.
client_openmpi4() { from_conda 'openmpi=4.1.6=h*'; }

client_pmix6() { from_conda 'libpmix=6'; }

client_openmpi5() { from_conda 'openmpi=5' 'mpi4py=4'; }

client_intel() { from_conda 'impi_rt=2021'; }

client_apptainer() { from_conda 'apptainer=1'; }

client_torch() {
  from_conda 'python=3.12' 'pytorch=2.*=cpu_generic*' 'lightning=2' 'accelerate=1' webdataset pip
  quietly "$folder/bin/pip" install --no-compile 'py-spy==0.4.*'
  precompile accelerate webdataset lightning torch._dynamo torch.distributed.run
}

client_jax() {
  from_pypi 'jax==0.10.*' 'py-spy==0.4.*'
  precompile jax.experimental.multihost_utils
}

client_paddle() {
  from_pypi 'paddlepaddle==3.3.*' setuptools
  precompile paddle.distributed
}

# It imports pkg_resources.
client_vw() {
  from_conda 'python=3.12' 'vowpalwabbit=9' 'setuptools<81'
  precompile vowpalwabbit
}

# These three work on $folder. Each client has a package cache of its own, as they would otherwise
# queue for its lock.
from_conda() {
  command -v micromamba >/dev/null ||
    die "installing $* needs micromamba in PATH; it is one file, from conda-forge's package of" \
      "that name: see \"Micromamba Installation\" in the mamba manual"
  note "installing from conda-forge into ${folder#"$top"/}: $*"
  quietly micromamba create --yes --no-pyc --root-prefix "$folder.cache" --prefix "$folder" \
    --override-channels --channel conda-forge "$@"
  rm -rf "$folder.cache"
}

from_pypi() {
  note "installing from PyPI into ${folder#"$top"/}: $*"
  quietly /usr/bin/python3 -m venv --without-pip "$folder"
  quietly build/venv/bin/pip --python "$folder/bin/python" install --no-compile "$@"
}

# precompile MODULE...: jobs cannot write bytecode here, and most of a package is never imported.
precompile() {
  local IFS=,
  quietly env -u PYTHONDONTWRITEBYTECODE "$folder/bin/python" -c "import $*"
}

# install_client NAME: unless the file `installed` shows that the same function has done so.
install_client() {
  local folder=$top/build/clients/$1 recipe
  recipe=$(declare -f "client_$1")
  [ "$(cat "$folder/installed" 2>/dev/null)" != "$recipe" ] || return 0
  rm -rf "$folder"
  "client_$1"
  # Jobs in the lab run as nobody.
  chmod -R a+rX "$folder"
  echo "$recipe" >"$folder/installed"
}

# install_side_by_side NAME...
install_side_by_side() {
  local name job jobs=() status=0
  install_python_tool pip
  for name; do
    install_client "$name" &
    jobs+=($!)
  done
  for job in "${jobs[@]}"; do wait "$job" || status=1; done
  return "$status"
}

download_clients() {
  install_side_by_side "${clients[@]}"
  build_old_release
}

# Also installs muster's Python package, and builds the programs of tests/programs/mpi.mk against
# each MPI, in build/release/programs.
install_clients() {
  download_clients
  install_wheel
  build_programs release clients
}
