# shellcheck shell=bash
# For ./dev: makes build/gpu-kit, a folder that tests muster on a machine with a GPU but no Slurm.

top=${top:?}

# Needs the release build, api_cases and the installed wheel, which works with any Python from 3.9 on.
# muster-topology and muster-stacks are left out, because they would need libhwloc and libdw on the other machine.
assemble_gpu_kit() {
  local kit=$top/build/gpu-kit release=$top/build/release
  rm -rf "$kit"
  mkdir -p "$kit"/{muster,stand-ins}
  cp -r tests/gpu/. doc/examples/nccl_sum.cu "$release/programs/api_cases" "$kit"
  cp tests/programs/stand_in_cuda.[ch] "$kit/stand-ins"
  cp -r build/clients/package "$kit/python"
  env -C "$release/prefix" cp -rL --parents bin/muster libexec/muster/muster-{agent,cleanup,hub} \
    lib/libmuster.so.1 include "$kit/muster"
  strip --strip-debug "$kit"/{api_cases,muster/{bin,lib,libexec/muster}/*,python/muster/*.so}
  # The daemons ignore LD_LIBRARY_PATH.
  cp "$(ldd "$kit/muster/libexec/muster/muster-hub" | awk '/libsodium/ { print $3 }')" "$kit/muster/lib"
  # shellcheck disable=SC2016
  patchelf --set-rpath '$ORIGIN/../../lib' "$kit"/muster/libexec/muster/muster-{agent,hub}
}

gpu_kit() {
  install_packages "${build_packages[@]:?}"
  build release
  build_programs release api_cases
  install_wheel
  assemble_gpu_kit
  note "copy build/gpu-kit ($(du -sm build/gpu-kit | cut -f1) MB) to a machine with a GPU, and start its \`run\`"
}
