// What a test can need of the machine. A probe asks the kernel or another program, and never the library.
import { spawnSync } from 'node:child_process';
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, statfsSync } from 'node:fs';
import { availableParallelism, homedir, tmpdir } from 'node:os';
import { join } from 'node:path';
import { isEmulated, isRoot } from './machine.js';
import { handsDown, inNewCgroup, ownCgroup, ownCgroupFor, v2Parent } from './own-cgroups.js';
import { projectRoot, workload } from './programs.js';

const [TMPFS, OVERLAY, EXT4] = [0x01021994, 0x794c7630, 0xef53];
const AS_NOBODY = 'setpriv --reuid=65534 --regid=65534 --clear-groups';

export const PYTHON = process.env.PYARROW_PYTHON ?? 'python3';

const { CUDA_HOME, CUDA_PATH, CONDA_PREFIX } = process.env;
export const findNvmlHeaders = () =>
  [CUDA_HOME, CUDA_PATH, CONDA_PREFIX, '/usr/local/cuda', '/opt/cuda', '/usr']
    .filter(Boolean)
    .flatMap((prefix) =>
      ['', 'targets/x86_64-linux', 'targets/sbsa-linux'].map((target) => join(prefix, target, 'include')),
    )
    .find((directory) => existsSync(join(directory, 'nvml.h')));

export const findChromium = () =>
  (process.env.PATH ?? '')
    .split(':')
    .flatMap((directory) =>
      ['chromium', 'chromium-browser', 'google-chrome'].map((name) => join(directory, name)),
    )
    .find((path) => existsSync(path));

/** Where CI installs the other versions of Node that we support. */
export const otherNode = (version: string) =>
  join(process.env.XDG_CACHE_HOME ?? join(homedir(), '.cache'), `isometer/node-${version}/bin/node`);

/** Empty where the file cannot be read. */
function read(path: string): string {
  try {
    return readFileSync(path, 'utf8').trim();
  } catch {
    return '';
  }
}

const succeeds = (script: string, ...args: string[]) =>
  spawnSync('sh', ['-ec', script, 'sh', ...args], { stdio: 'ignore' }).status === 0;

/** As `succeeds`, in a new directory beneath `parent`. */
function succeedsIn(parent: string, script: string, ...args: string[]): boolean {
  const directory = mkdtempSync(join(parent, 'isometer-probe-'));
  const result = succeeds(`cd "$1"; shift; ${script}`, directory, ...args);
  rmSync(directory, { recursive: true });
  return result;
}

const kernelAllows = (words: string, ...args: string[]) =>
  spawnSync(workload('kernel-allows'), [...words.split(' '), ...args]).status === 0;
const paranoia = () => Number(read('/proc/sys/kernel/perf_event_paranoid'));
const buildDirectory = () => join(workload('kernel-allows'), '..');
const onV1 = (controller: string) => inNewCgroup(ownCgroup(1, controller)?.path);

/** cgroup v1 counts a disk's I/O only once some cgroup has had a limit on that disk, so this sets one. */
const COUNTS_DIRECT_WRITES = `
  echo $$ >"$1/cgroup.procs"
  device=$(stat -c %Hd:%Ld .)
  echo "$device 1000000000000" >"$1/blkio.throttle.write_bps_device" || true
  dd if=/dev/zero of=file bs=64K count=1 oflag=direct
  cat "$1/io.stat" "$1/blkio.throttle.io_service_bytes" | grep -E "^\${device%:*}:.*(wbytes=|Write )[1-9]"`;

/** Each has what it is, to follow the word "needs", and its probe. */
export const CAPABILITIES: Record<string, [string, () => unknown]> = {
  root: ['root', () => isRoot],
  nobody: ['a user called nobody', () => /^nobody:/m.test(read('/etc/passwd'))],
  'other-users': [
    'root, setpriv, and a checkout and a Node that other users can read',
    () =>
      isRoot && succeeds(`${AS_NOBODY} test -r "$1/package.json" -a -x "$2"`, projectRoot, process.execPath),
  ],
  'drop-capabilities': [
    'root, and a setpriv that may drop capabilities',
    () => isRoot && succeeds('setpriv --bounding-set=-all true'),
  ],
  setuid: [
    'root, and a temporary directory in which set-user-ID works',
    () =>
      read('/proc/sys/fs/suid_dumpable') !== '1' &&
      succeedsIn(
        tmpdir(),
        'cp "$(command -v id)" id; chown 65534 id; chmod 4755 id; [ $(./id -u) = 65534 ]',
      ) &&
      isRoot,
  ],
  emulation: ['an emulated guest', () => isEmulated],
  'two-cpus': ['two CPUs', () => availableParallelism() >= 2],
  'cpu-hotplug': [
    'a guest whose second CPU can be taken offline',
    () => isEmulated && isRoot && existsSync('/sys/devices/system/cpu/cpu1/online'),
  ],
  realtime: ['the right to run real-time tasks', () => succeeds('chrt -f 1 true')],
  swap: ['swap', () => read('/proc/swaps').includes('\n')],

  mounts: ['root, with the right to mount', () => isRoot && succeeds('unshare --mount true')],
  fuse: ['the right to open /dev/fuse', () => succeeds('exec 3<>/dev/fuse')],
  'user-namespace': [
    'a user namespace with limits of its own',
    () => succeeds('unshare --map-root-user sh -c "echo 0 >/proc/sys/user/max_inotify_instances"'),
  ],
  'pid-namespace': [
    'a pid namespace with its own /proc, in which pids can be chosen',
    () =>
      succeeds(
        `unshare ${isRoot ? '' : '--map-root-user'} --pid --fork --mount-proc sh -c "echo 9 >/proc/sys/kernel/ns_last_pid"`,
      ),
  ],
  'time-namespace': [
    'the right to make a time namespace',
    () => succeeds('unshare --time --fork --boottime 1 true'),
  ],
  hidepid: [
    'the right to mount /proc with hidepid in a new namespace',
    () => succeeds('unshare --pid --fork --mount mount -t proc -o hidepid=2,gid=12345 proc /proc'),
  ],
  veth: [
    'ip, and the right to make a network namespace with a veth pair',
    () => succeeds('unshare -n ip link add eth0 type veth peer name veth0'),
  ],
  bridge: [
    'ip, nsenter, bash, and the right to make a bridge in a network namespace',
    () => succeeds('command -v nsenter; command -v bash; unshare -n ip link add br0 type bridge'),
  ],

  'kernel-threads': [
    "root, and a view of the kernel's threads",
    () => isRoot && read('/proc/2/comm') === 'kthreadd',
  ],
  'proc-children': ["a kernel that lists a task's children", () => existsSync('/proc/thread-self/children')],
  gvisor: [
    "gVisor's runsc, and the right to start a sandbox",
    () => succeedsIn(tmpdir(), 'runsc --root "$PWD" --network=none --ignore-cgroups do true'),
  ],
  kcmp: ['the kcmp system call', () => kernelAllows('kcmp')],
  schedstat: ["the scheduler's statistics of a task", () => /[1-9]/.test(read('/proc/self/schedstat'))],
  pressure: [
    'pressure stall information, of the host and of v2 cgroups',
    () => read('/proc/pressure/cpu') && read(`${ownCgroup(2)?.path}/cpu.pressure`),
  ],
  'memory-peak': [
    "a kernel that keeps a cgroup's peak memory",
    () =>
      onV1('memory') ||
      inNewCgroup(v2Parent(), (path) => ['.', '..'].some((at) => existsSync(join(path, at, 'memory.peak')))),
  ],
  'clone-into-cgroup': [
    'a kernel that can start a process in a v2 cgroup',
    () => inNewCgroup(v2Parent(), (path) => kernelAllows('clone-into', path)),
  ],
  'v1-root': [
    "root on cgroup v1, where our memory cgroup's path is no other cgroup than ours in any hierarchy",
    () => {
      const memory = ownCgroup(1, 'memory');
      const all = read('/proc/self/cgroup')
        .split('\n')
        .map((row) => row.split(':')[1].split(',')[0])
        .map((controller) => ownCgroup(controller ? 1 : 2, controller));
      const isForeign = (own) => own && own.name !== memory.name && existsSync(own.hierarchy + memory.name);
      return isRoot && memory && !all.some(isForeign);
    },
  ],
  'v1-memory-root': [
    "a view of cgroup v1's root memory cgroup",
    () => existsSync(`${ownCgroup(1, 'memory')?.hierarchy}/release_agent`),
  ],

  'loop-device': ['root, and a free loop device', () => isRoot && succeeds('test -w "$(losetup --find)"')],
  'block-device': ['a block device', () => existsSync('/sys/block') && readdirSync('/sys/block').length > 0],
  'tmp-on-disk': [
    'a temporary directory on a disk',
    () => ![TMPFS, OVERLAY].includes(statfsSync(tmpdir()).type),
  ],
  'tmp-on-ext4': ['a temporary directory on ext4', () => statfsSync(tmpdir()).type === EXT4],
  'checkout-on-disk': [
    'a checkout on a disk',
    () =>
      succeedsIn(
        buildDirectory(),
        'dd if=/dev/zero of=file bs=64K count=1 oflag=direct; grep "^write_bytes: [1-9]" /proc/$$/io',
      ),
  ],
  'io-by-device': [
    "a kernel that counts a cgroup's direct writes to the checkout's disk",
    () =>
      inNewCgroup(ownCgroup(1, 'io')?.path ?? v2Parent(), (path) =>
        succeedsIn(buildDirectory(), COUNTS_DIRECT_WRITES, path),
      ),
  ],
  // Tests overwrite this disk, so the environment's word that this is a guest is not enough.
  'guest-disk': [
    "root in a guest, with the guest's blank disk",
    () =>
      isEmulated && isRoot && existsSync('/run/guest/job') && read('/sys/block/vda/size') === `${2 ** 21}`,
  ],

  perf: ['perf_event_open', () => kernelAllows('perf 1 1 user')],
  'bpf-tracing': [
    'the right to put BPF programs on tracepoints, and a kernel with BTF',
    () => existsSync('/sys/kernel/btf/vmlinux') && kernelAllows('bpf'),
  ],
  'perf-for-users': [
    'a perf_event_paranoid that lets plain users follow their own processes',
    () => paranoia() <= 2,
  ],
  'perf-kernel': ['the right to count events in kernel mode', () => kernelAllows('perf 1 2 kernel')],
  'perf-counts-losses': [
    'Linux 6.0, which counts the records that a ring has lost',
    () => Number.parseInt(read('/proc/sys/kernel/osrelease'), 10) >= 6,
  ],
  'perf-reads-inherited': [
    'Linux 6.12, whose samples of an inherited event can have its count',
    () => read('/proc/sys/kernel/osrelease').localeCompare('6.12', 'en', { numeric: true }) >= 0,
  ],
  'kallsyms-need-syslog': [
    'a kernel that hides its addresses from a process without CAP_SYSLOG',
    () =>
      succeeds(
        'setpriv --bounding-set=-syslog --inh-caps=-syslog head -n 1000 /proc/kallsyms | tail -n 1 | grep -q "^0* "',
      ),
  ],
  'debian-postgres': ["Debian's postgresql", () => existsSync('/usr/lib/postgresql')],
  'perf-hardware': ['hardware counters', () => kernelAllows('perf 0 1 user')],
  'perf-cgroup': [
    "the right to count a cgroup's events",
    () => inNewCgroup(ownCgroupFor('perf_event')?.path, (path) => kernelAllows('perf 1 0 kernel', path)),
  ],
  tracepoints: [
    'tracefs, and the right to count tracepoints',
    () => {
      const id = read('/sys/kernel/tracing/events/syscalls/sys_enter_getppid/id');
      return id && kernelAllows(`perf 2 ${id} kernel`);
    },
  ],
  'paranoid-2': ['perf_event_paranoid at 2', () => paranoia() === 2],
  'paranoid-3': [
    'perf_event_paranoid above 2, on a kernel that then forbids every event',
    () =>
      paranoia() > 2 &&
      !succeeds(
        `${isRoot ? 'setpriv --bounding-set=-all --inh-caps=-all' : ''} "$1" perf 1 1 user`,
        workload('kernel-allows'),
      ),
  ],
  'perf-stat': ['a perf that can count', () => succeeds('perf stat -e page-faults true')],
  strace: ['strace, and the right to trace', () => succeeds('strace -f -o /dev/null true')],

  'nvidia-driver': [
    "NVIDIA's driver",
    () =>
      existsSync('/proc/driver/nvidia') || existsSync('/dev/dxg') || read('/proc/devices').includes('nvidia'),
  ],
  'nvml-header': ["NVIDIA's nvml.h: set CUDA_HOME to a toolkit that has it", findNvmlHeaders],
  'device-nodes': [
    'the right to make device nodes in the temporary directory, and to open them',
    () =>
      succeedsIn(tmpdir(), 'mknod -m 666 node c 195 2; [ "$("$1" node)" = open ]', workload('open-devices')),
  ],
  'every-device': [
    'a v1 devices cgroup that allows every device',
    () => read(`${ownCgroup(1, 'devices')?.path}/devices.list`).startsWith('a '),
  ],
  'device-programs': [
    'the right to attach a BPF device program to a v2 cgroup',
    () => inNewCgroup(v2Parent(), (path) => succeeds('"$1" "$2" 121 0', workload('deny-major'), path)),
  ],
  ldconfig: ["glibc's ldconfig", () => existsSync('/sbin/ldconfig') && existsSync('/etc/ld.so.cache')],

  'released-build': [
    "the released commit, which scripts/build-released.sh builds from git's history",
    () => existsSync(`${projectRoot}/build-released/commit`),
  ],
  sysstat: [
    "sysstat's sadf, and its sadc in /usr/lib/sysstat",
    () => succeeds('sadf -V; test -x /usr/lib/sysstat/sadc'),
  ],
  chromium: ['chromium on the PATH', findChromium],
  pyarrow: [
    'a python3, or a PYARROW_PYTHON, with pyarrow',
    () => succeeds('"$1" -c "import pyarrow"', PYTHON),
  ],
};

/** The same for names of the form `family:member`. */
export const FAMILIES: Record<string, (member: string) => [string, () => unknown]> = {
  program: (name) => [`the program ${name}`, () => succeeds('command -v "$1"', name)],
  node: (version) => [
    `Node ${version} in ~/.cache/isometer`,
    () => succeeds('"$1" --version', otherNode(version)),
  ],
  cgroup: (name) => [
    `the right to make ${name} cgroups for containers`,
    () =>
      ownCgroup(1, name) && !['cpuacct', 'freezer'].includes(name)
        ? onV1(name)
        : handsDown(v2Parent(), name) || onV1(name),
  ],
  v1: (name) => [`the right to make v1 ${name} cgroups beneath our own`, () => onV1(name)],
  v2: (name) => [
    `the right to make v2 ${name} cgroups beneath our own`,
    () => handsDown(ownCgroup(2)?.path, name),
  ],
};
