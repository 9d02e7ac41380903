# shellcheck shell=bash
# Sourced by the stages that work on a copy of the built checkout.

# shellcheck disable=SC2034
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# Moves into a copy that nobody owns: a plain user may not be able to reach the checkout, or write to it.
enter_copy() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir "$scratch/isometer"
  # Another stage may be running: status 1 says only that a file changed meanwhile.
  { tar -c --exclude ./.git --exclude './build-[cfs]*' --exclude obj.target --format posix . || (($? == 1)); } |
    tar -x -C "$scratch/isometer"
  chown -R 65534:65534 "$scratch"
  chmod 755 "$scratch"
  cd "$scratch/isometer" || exit
}

# Declares, for the tests, which machines of machines.txt this one is. CI's own machine varies, so the shell looks.
describe_host() {
  local found=(host) name memory
  can_make_cgroup() { mkdir "$1/ci-probe-$$" 2>/dev/null && rmdir "$1/ci-probe-$$"; }
  own() { sed -n "s/^[0-9]*:$1://p" /proc/self/cgroup; }
  memory=/sys/fs/cgroup/memory$(own memory)
  local v1=true ext4=false
  for name in cpu cpuacct cpuset blkio devices freezer pids; do [[ -w /sys/fs/cgroup/$name/tasks ]] || v1=false; done
  can_make_cgroup "$memory" || v1=false
  [[ $(findmnt -no FSTYPE -T .) == ext4 && $(findmnt -no FSTYPE -T "${TMPDIR:-/tmp}") == ext4 ]] && ext4=true
  $v1 && found+=(host-v1)
  $ext4 && found+=(host-ext4)
  $v1 && $ext4 && found+=(host-v1-ext4)
  can_make_cgroup "/sys/fs/cgroup/unified$(own '')" && found+=(host-unified)
  "${as_nobody[@]}" test -r "$PWD/package.json" && found+=(host-open)
  unshare -n ip link add type veth 2>/dev/null && found+=(host-veth)
  unshare -n ip link add type bridge 2>/dev/null && found+=(host-bridge)
  [[ -w $(losetup --find 2>/dev/null) ]] && found+=(host-loop)
  [[ -e /sys/fs/cgroup/memory/release_agent ]] && found+=(host-v1-root)
  (: <>/dev/fuse) 2>/dev/null && found+=(host-fuse)
  runsc --root "${TMPDIR:-/tmp}/isometer-runsc" --network=none --ignore-cgroups "do" true 2>/dev/null && found+=(host-gvisor)
  [[ -e /sys/kernel/btf/vmlinux && $(readlink /proc/self/ns/user) == 'user:[4026531837]' ]] && ! grep -qsv '^\[none' /sys/kernel/security/lockdown &&
    grep -q '^Seccomp:.0' /proc/self/status && setpriv --inh-caps=+sys_admin true 2>/dev/null && found+=(host-bpf)
  (($(</proc/sys/kernel/perf_event_paranoid) <= 2)) && found+=(host-perf-users)
  chrt -f 1 true 2>/dev/null && found+=(host-realtime)
  printf '%s\n' 6.12 "$(uname -r)" | sort -CV && found+=(host-6.12)
  (($(nproc) >= 2)) && found+=(host-two-cpus)
  [[ $(git rev-parse --is-shallow-repository 2>/dev/null) == false ]] && found+=(host-history)
  perf stat -x, -e instructions true 2>&1 | grep -q '^[1-9]' && found+=(host-pmu)
  if [[ -x ${TOOLS-}/bin/etcd ]]; then
    found+=(conda)
    export CUDA_HOME=$TOOLS-nvml PYARROW_PYTHON=$TOOLS/bin/python3
  fi
  export ISOMETER_TEST_MACHINE=${found[*]}
  echo "This machine is declared as: $ISOMETER_TEST_MACHINE"
}
