# shellcheck shell=bash
# Steps in containers. pyxis is a stand-in, tests/programs/stand_in_pyxis.c, unless PYXIS names a real
# spank_pyxis.so; enroot must then be in /usr/bin or /usr/sbin, with both of its Slurm hooks enabled.
# shellcheck disable=SC2016,SC2154

export STAND_IN_HIDES=$PREFIX/libexec

# make_image FOLDER: it has only mount points, for the host's programs.
make_image() {
  mkdir -p "$1"/{usr,etc,proc,sys,dev,tmp,run,var/tmp,root,home}
  cp -a /bin /sbin /lib /lib64 "$1"
  cp -a /etc/{passwd,group,hosts,nsswitch.conf,alternatives,ld.so.cache,openmpi} "$1/etc"
}

# Everything that the tests' programs need. muster's daemons are not among it.
host_folders() { ls -d /usr "$PREFIX"/{bin,lib} "$PROGRAMS" "$TESTS" "$(realpath "$TESTS/../build")"/clients "$LAB/work" 2>/dev/null; }

# Makes plain.sqsh, and pytorch.sqsh, which enroot takes for one of NVIDIA's PyTorch images.
make_pyxis_images() {
  make_image "$LAB/image"
  mksquashfs "$LAB/image" "$LAB/plain.sqsh" -quiet -no-progress -noappend
  echo PYTORCH_VERSION=2 >"$LAB/image/etc/environment"
  mksquashfs "$LAB/image" "$LAB/pytorch.sqsh" -quiet -no-progress -noappend
}

# with_pyxis before|after: where its line is, beside muster's. Slurm reads the file anew for each step.
with_pyxis() {
  local pyxis="required ${PYXIS:-$PROGRAMS/stand_in_pyxis.so}" muster="optional $PREFIX/lib/slurm/spank_muster.so"
  echo "with pyxis $1 muster:"
  if [ "$1" = before ]; then lines_of "$pyxis" "$muster"; else lines_of "$muster" "$pyxis"; fi >"$LAB/plugstack.conf"
}

without_pyxis() { echo "optional $PREFIX/lib/slurm/spank_muster.so" >"$LAB/plugstack.conf"; }

# in_pyxis IMAGE SRUN_ARGUMENT...
in_pyxis() {
  as_user srun --quiet --container-image="$LAB/$1.sqsh" \
    --container-mounts="$(host_folders | sed 's/.*/&:&/' | paste -sd,)" "${@:2}"
}

# pyxis_world FLAG COMMAND...
pyxis_world() {
  run -0 --separate-stderr in_pyxis plain "$1" "${EVEN[@]}" "${@:2}" world
  expect_output "$EVEN_WORLD"
}

in_either_order() {
  local order
  for order in before after; do
    with_pyxis $order
    "$@"
  done
}

in_pyxis_by_each_flag() {
  in_either_order pyxis_world --mpi=muster "$@"
  in_either_order pyxis_world --muster=pmi=port --container-remap-root "$@"
}

# Followed by a pattern and a command: a stand-in for a runtime that passes on only the variables whose names match.
ONLY=(sh -c 'for name in $(env | cut -d= -f1 | grep -vE "^($0|HOME$|PATH$)"); do unset "$name"; done; exec "$@"')

with_only_pmi() { even_layout "${ONLY[@]}" 'SLURM_|PMI_' "$@"; }
with_only_pmi_and_pmix() { even_layout "${ONLY[@]}" 'SLURM_|PMI_|PMIX_' "$@"; }
