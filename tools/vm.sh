# shellcheck shell=bash
# For ./dev: tests on Debian's own kernel with cgroup v2 and Yama, under QEMU's software emulation. The
# guest has no network device, and sees the host's files read-only.

top=${top:?}

vm_modules=(virtio_pci 9pnet_virtio 9p veth bridge tcp_diag)

# Unpacks the kernel's package into build/vm/kernel, without installing it.
download_kernel() {
  [ ! -e build/vm/kernel ] || return 0
  local package
  package=$(apt-cache depends linux-image-amd64 | awk '$1 == "Depends:" { print $2; exit }')
  note "unpacking $package into build/vm"
  mkdir -p build/vm
  quietly env -C build/vm apt-get download "$package"
  dpkg-deb --extract build/vm/"$package"_*.deb build/vm/partial
  depmod --basedir build/vm/partial "$(ls build/vm/partial/lib/modules)"
  mv build/vm/partial build/vm/kernel
}

# make_initrd COMMAND...: the guest runs it with its output on the second serial port, and powers off.
make_initrd() {
  local folder=build/vm/initrd module
  rm -rf $folder
  mkdir -p $folder/host
  cp /bin/busybox $folder
  {
    echo '#!/busybox sh'
    for module in $(modprobe --dirname build/vm/kernel --set-version "$(ls build/vm/kernel/lib/modules)" \
      --show-depends --all "${vm_modules[@]}" | awk '$1 == "insmod" && !seen[$2]++ { print $2 }'); do
      cp "$module" $folder
      echo "/busybox insmod /${module##*/}"
    done
    echo '/busybox mount -t 9p -o ro,trans=virtio,cache=loose,msize=512000 host /host'
    echo "exec /busybox switch_root /host /bin/bash -c 'cd $top && top=$top && . tools/vm.sh && as_guest \"\$@\"' - ${*@Q}"
  } >$folder/init
  chmod +x $folder/init
  (cd $folder && find . | cpio --create --format=newc --quiet) >build/vm/initrd.cpio
}

# Process 1 of the guest.
as_guest() {
  local folder
  export PATH=/usr/sbin:/usr/bin LC_ALL=C.UTF-8
  mount -t proc proc /proc
  mount -t sysfs sysfs /sys
  mount -t cgroup2 cgroup2 /sys/fs/cgroup
  mount -t devtmpfs devtmpfs /dev
  mkdir /dev/shm /dev/pts
  mount -t devpts devpts /dev/pts
  ln -s /proc/self/fd /dev/fd
  for folder in /tmp /var/tmp /run /dev/shm; do mount -t tmpfs tmpfs $folder; done
  echo "+cpu +cpuset +memory +pids" >/sys/fs/cgroup/cgroup.subtree_control
  echo 1 >/proc/sys/kernel/yama/ptrace_scope
  stty -F /dev/ttyS1 raw
  # shellcheck source=/dev/null
  (source tools/setup.sh && source tools/releases.sh && "$@") </dev/null &>/dev/ttyS1
  busybox poweroff -f
}

# in_vm COMMAND...: a program, or a function of tools/setup.sh or tools/releases.sh.
in_vm() {
  make_initrd "$@"
  timeout 1h qemu-system-x86_64 -nodefaults -display none -no-reboot -cpu max -smp 2 -m 4G \
    -kernel build/vm/kernel/boot/vmlinuz-* -initrd build/vm/initrd.cpio \
    -append "console=ttyS0 panic=-1 quiet mitigations=off" -serial file:build/vm/console.log -serial stdio \
    -virtfs local,path=/,mount_tag=host,security_model=none,readonly=on,multidevs=remap |
    tee build/vm/output.log
}

# test_in_vm [RELEASE]: with a release, only tests/vm, on its Slurm.
test_in_vm() {
  local tests=(--conf AuthInfo=cred_expire=10 --conf MessageTimeout=60 env TIME_LIMIT=300 bats --tap)
  install_packages "${test_packages[@]:?}" qemu-system-x86 busybox-static cpio kmod
  download_kernel
  build release
  build_programs release all mpi
  start_results
  if (($# == 0)); then
    run_tap vm in_vm in_lab release 2 --cgroups "${tests[@]}" --filter-tags '!new-slurm,!on-host' "$top/tests/vm" || true
    run_tap "vm on host" in_vm in_lab release 1 --on-host "${tests[@]}" --filter-tags on-host "$top/tests/vm" || true
    run_tap "vm cluster" in_vm in_lab release 4 --cgroups "${tests[@]}" "$top"/tests/cluster/{pmi,store}.bats || true
  else
    prepare_release "$1"
    run_tap "vm $1" in_vm in_root "$1" in_lab release 2 --cgroups "${tests[@]}" \
      --filter-tags '!on-host' "$top/tests/vm" || true
  fi
  summarize
}
