// Why a value is absent, as data, and the one place that words it. Code branches on `kind`, never on the words.
import type { Metric } from './table.js';

/** The cause, and a sentence on the fix where that is not part of it. */
type Wording = string | readonly [cause: string, fix: string];

const ALLOW_PERF = 'allow it, as with SystemCallFilter=perf_event_open in a systemd unit';
const NO_PSI = 'pressure stall accounting is off: boot with psi=1';

/** The kinds that carry no data. */
const PLAIN = {
  unread: 'it was not read',
  'target-ended': 'the target had ended',
  'no-limit': 'no limit is set',
  'iostats-off': ['the kernel is not counting this disk', 'Write 1 to its queue/iostats in /sys/block'],
  'io-not-counted': 'this kernel counts cgroup v1 I/O only where a throttle has been set: use cgroup v2',
  reaped: 'the process had been reaped, and its counts with it',
  exited: 'every process of the tree has exited',
  'no-memory': 'no process of the tree has memory of its own',
  'foreign-proc': [
    '/proc is not mounted, or is that of another pid namespace',
    'Mount a /proc for this pid namespace, as with `unshare --mount-proc`',
  ],
  'hidden-pids': ['/proc does not list every process', 'Run as root, or mount /proc without hidepid'],
  'shared-network': "it shares the host's network namespace, and the kernel counts traffic by namespace",
  'no-process-in-network': 'it has no live process of its own, through which to read a network namespace',
  'statfs-hangs': 'the file system has not answered: its server or its disk may be down',
  'no-inodes': 'this file system has no fixed number of inodes',
  'launcher-died': 'its launcher died before it did',
  'never-started': 'the command never started',
  'not-in-gvisor': 'gVisor does not count it',
  'no-io-accounting': 'this kernel was built without CONFIG_TASK_IO_ACCOUNTING',
  'not-sampled':
    'resident memory was not sampled throughout: see the interval option, and the limit on open files (ulimit -n)',
  'no-isolator': "none of the container's isolators measures it: see the isolation option",
  'only-on-request': 'it is costly, and is read only on request: name it in the metrics of monitor',
  'no-memory-cgroup': 'it has no memory cgroup',
  'sample-instead': 'set interval (--interval), and sampled resident memory stands in for the peak',
  'not-for-host': 'the kernel does not keep it for the whole host',
  'only-for-host': 'the kernel keeps it only for the whole host',
  'only-for-cgroups': 'the kernel keeps it only for cgroups',
  'only-for-processes': 'the kernel keeps it only for processes',
  'not-for-gpus': 'a GPU has only the gpuDevice metrics',
  'only-for-gpus': "it is a whole GPU's figure: watch { gpu: 0 }",
  'only-for-workloads': 'it is kept for process trees, cgroups and containers',
  'not-in-ps': 'ps does not give it: it needs Linux',
  'no-cpu-split-in-ps': 'this ps does not tell user from system time',

  'arguments-left-out': 'command lines were left out on request',
  'too-brief': 'the process ended before this could be read, and only BPF has it at every exit',
  'peak-of-parent': "it began with its parent's memory, and its own peak cannot be told from that",
  'not-read-yet': 'the process has not been read yet',
  'status-needs-bpf':
    'the process was reaped before its status could be read, and only BPF has it at every exit',
  'exit-missed': "one of the kernel's records of it was lost, or came before the watch",
  'left-cgroup': 'the process left the cgroup before it ended',
  'kernel-thread': 'it is a kernel thread, which has no command line and no memory of its own',
  'io-forbidden': 'this user may not read the I/O of that process',

  'not-a-kernel-event': 'this is no kernel event: wall time and CPU time are reported on their own',
  'kernel-mode-excluded': 'it happens only in kernel mode, which its modifiers leave out',
  'no-hardware-counters': 'this machine exposes no hardware counters',
  'vendor-event': [
    "isometer has no tables of CPU vendors' event names",
    'Write it in the raw form that `perf list --details` shows, as in cpu/event=0xd1,umask=0x8/ or r8d1',
  ],
  'not-on-this-cpu': 'this CPU does not count it',
  'not-on-every-core': 'not every core type of this CPU counts it: name one, as in cpu_core/EVENT/',
  'tracefs-unmounted': 'tracefs is not mounted',
  'tracefs-unreadable': 'this user may not read tracefs',
  'no-such-tracepoint': 'this kernel has no such tracepoint',
  'perf-forbidden': `perf_event_open is forbidden here, as by a seccomp filter: ${ALLOW_PERF}`,
  'perf-missing': `perf_event_open is missing from this kernel, or hidden by a seccomp filter: ${ALLOW_PERF}`,
  'may-not-observe': 'this user may not observe the process, or a security module forbids it',
  'no-events-for-host': 'events are counted for cgroups and processes, not for the host',
  'no-perf-controller': 'the cgroup has no perf_event controller',
  'no-perf-hierarchy': 'no cgroup hierarchy with the perf_event controller is mounted',
  'never-counted':
    'it never got a hardware counter: count fewer events, use smaller groups, or run for longer',
  'cpu-hotplug': 'a CPU came online, and what ran on it before its counters were opened is not counted',
  'window-stuck': 'an earlier window is still stuck',
  'ended-uncounted': 'it ended while nothing counted',
  'recovered-without-cgroup': 'it was recovered, and has no cgroup to count',

  'no-gpus': 'the NVIDIA driver finds no GPU',
  'gpu-not-read': 'the GPUs have not been read yet',
  'gpu-stale': 'the last reading of the GPUs is too old: the driver is slow, or JavaScript was blocked',
  'gpu-not-seen': 'none of its processes was seen on a GPU, though brief use can fall between samples',
  'gpu-unattributed': [
    'a GPU is in use by processes that cannot be matched to a pid here',
    'Run in the pid namespace of the host',
  ],
  'gpu-ended-unwatched': 'it ended while its owner was down, and GPU use is kept in the owner',
  'gpu-too-short': 'it was watched for too short a time for the driver to tell',
  'gpu-power-gap': 'its power went unread for too long to add up its energy',
  'gpu-memory-unknown': "the driver does not know the process's memory",
  'gpu-not-sampled': 'the driver has not sampled the process yet',
  'gpu-load-unmatched': 'the driver reports load under pids that it does not list',
} as const satisfies Record<string, Wording>;

/** `code` is the name of an errno, such as `ENOENT`. native/reading/reason.h lists the kinds that C++ gives. */
export type Reason =
  | { readonly kind: keyof typeof PLAIN | 'no-cgroup' | 'cgroup-removed' }
  /** Without a code, the file was read and does not hold the value. */
  | {
      readonly kind: 'cgroup-file' | 'host-file' | 'process-file' | 'root-file';
      readonly file: string;
      readonly code?: string;
    }
  /** `file` is the call or the file that failed. */
  | { readonly kind: 'bpf-refused' | 'perf-records-refused'; readonly file: string; readonly code: string }
  | { readonly kind: 'links-unknown' | 'statfs-failed'; readonly code: string }
  | { readonly kind: 'hidden-from-ps'; readonly pid: number }
  | { readonly kind: 'event-refused' | 'counting-failed'; readonly code: string }
  | {
      readonly kind: 'paranoid';
      readonly scope: keyof typeof MOST_PARANOID;
      readonly level: number;
      readonly inUserNamespace?: boolean;
    }
  | { readonly kind: 'no-pmu' | 'machine-wide-pmu' | 'bad-scale'; readonly pmu: string }
  | { readonly kind: 'no-pmu-event'; readonly pmu: string; readonly event: string }
  /** The NVML function that failed, and what it returned. */
  | { readonly kind: 'nvml'; readonly call: string; readonly nvmlCode: number }
  | { readonly kind: 'nvml-not-loaded'; readonly loaderMessage: string }
  | { readonly kind: 'nvml-not-started'; readonly reason: Reason }
  | { readonly kind: 'gpu-slow'; readonly what: string; readonly deadlineMs: number }
  | { readonly kind: 'on-gpu'; readonly index: number; readonly reason: Reason }
  | { readonly kind: 'gpu-lacks'; readonly index: number; readonly figure: string; readonly reason: Reason }
  | { readonly kind: 'gpu-foreign-processes' | 'gpu-in-mig-mode'; readonly index: number }
  | { readonly kind: 'no-such-gpu' | 'granted-gpu-silent'; readonly gpu: number | string }
  /** A value that JavaScript posted to a sampler was absent, for the reason that it gave this number. */
  | { readonly kind: 'posted'; readonly number: number }
  /** An error that no other kind foresees. */
  | { readonly kind: 'error'; readonly message: string };

export const isReason = (value: unknown): value is Reason =>
  typeof value === 'object' && value !== null && 'kind' in value;

/** What was being read, for the reasons that name it. `cgroup` is a directory. */
export interface ReasonContext {
  readonly metric?: Pick<Metric, 'name' | 'part'>;
  readonly cgroup?: string;
}

/** The highest `kernel.perf_event_paranoid` at which a plain user may do each. */
const MOST_PARANOID = { 'counting a cgroup': 0, 'counting in kernel mode': 1, counting: 2 } as const;

const RESET = 'Reset it with `nvidia-smi --gpu-reset`, or reboot';

/** By NVML's return code. */
const NVML: Readonly<Record<number, Wording>> = {
  3: 'this GPU does not support it',
  4: ['this user is not allowed to read it', 'Run as root, or allow access to /dev/nvidia*'],
  7: 'its list kept outgrowing the buffer',
  9: ['the NVIDIA driver is not loaded', 'Install it, or load it with `modprobe nvidia`'],
  10: 'the driver timed out',
  13: ['the NVML library lacks this function', 'Install a newer NVIDIA driver'],
  15: ['the GPU is lost', RESET],
  16: ['the GPU needs a reset', RESET],
  17: ['the operating system blocks access to it', 'Give this container the /dev/nvidia* devices'],
  18: [
    'the NVML library and the loaded driver differ in version',
    'Reload the kernel module, or reboot, to finish the upgrade',
  ],
  999: ['the driver gave an unknown error', 'See `dmesg`, and check that /dev/nvidiactl can be opened'],
};

/** Fixes that need an administrator. `isometer doctor` gives them, and a result does not. */
const MACHINE_FIXES: Partial<Record<Reason['kind'], string>> = {
  'perf-forbidden': 'allow the system call, as with: docker run --cap-add PERFMON',
  'perf-missing': 'allow the system call, or boot a kernel built with CONFIG_PERF_EVENTS',
  'no-hardware-counters': 'use bare metal, or give the virtual machine a PMU, as with: qemu -cpu host,pmu=on',
  'tracefs-unmounted': 'sudo mount -t tracefs tracefs /sys/kernel/tracing',
  'tracefs-unreadable': 'sudo mount -o remount,mode=755,gid=$(id -g) /sys/kernel/tracing',
  'no-perf-hierarchy': 'sudo mount -t cgroup2 cgroup2 /sys/fs/cgroup',
};

const within = (before: string, wording: Wording, after = ''): Wording =>
  typeof wording === 'string' ? before + wording + after : [before + wording[0] + after, wording[1]];

function wordingOf(reason: Reason, context: ReasonContext = {}): Wording {
  const { metric, cgroup = 'the cgroup' } = context;
  const isPressure = metric?.part === 'pressure';
  const unread = (path: string, code: string | undefined) =>
    code ? `cannot read ${path}: ${code}` : `${path} holds no valid ${metric?.name ?? 'value'}`;
  switch (reason.kind) {
    case 'no-cgroup':
      return isPressure
        ? 'pressure stall times need cgroup v2'
        : `no cgroup accounts for ${metric?.part ?? 'it'}`;
    case 'cgroup-removed':
      return `${cgroup} was removed`;
    case 'cgroup-file': {
      const path = `${cgroup}/${reason.file}`;
      if (reason.code === 'ENODEV') return `${cgroup} was removed`;
      if (reason.code === 'ENOENT')
        return `${path} does not exist: this kernel lacks it, its controller is off, or the cgroup was removed`;
      return isPressure && reason.code === 'ENOTSUP' ? NO_PSI : unread(path, reason.code);
    }
    case 'host-file':
      if (isPressure && (reason.code === 'ENOENT' || reason.code === 'ENOTSUP')) return NO_PSI;
      return unread(`/proc/${reason.file}`, reason.code);
    // The second is a file of the tree's root, without which nothing of the tree can be read.
    case 'process-file':
    case 'root-file':
      if (reason.code === 'ENOENT') return `this kernel has no ${reason.file}`;
      if (reason.code === 'EACCES' || reason.code === 'EPERM')
        return `not allowed to read ${reason.file} of a process in the tree: run as its user, or as root`;
      return unread(`${reason.file} of a process in the tree`, reason.code);
    case 'links-unknown':
      return [
        `several interfaces are in use, and netlink cannot be asked which are stacked on others (${reason.code})`,
        'Use perInterface, or run with CAP_SYS_ADMIN',
      ];
    case 'statfs-failed':
      return `cannot ask the file system: ${reason.code}`;
    case 'hidden-from-ps':
      return `ps may not read process ${reason.pid} of the tree`;
    case 'event-refused':
      return `the kernel refused it (${reason.code})`;
    case 'counting-failed':
      if (reason.code === 'ESRCH') return 'its threads ended before they could be counted';
      return reason.code === 'EMFILE'
        ? 'too few file descriptors are left for its counters: raise the limit (ulimit -n) or count fewer events'
        : `cannot count it: ${reason.code}`;
    case 'paranoid': {
      // The levels above 2 are Debian's and Ubuntu's own, and CAP_PERFMON does not pass them.
      const capability = reason.level > 2 ? 'CAP_SYS_ADMIN' : 'CAP_PERFMON';
      const where = reason.inUserNamespace ? ' outside this user namespace,' : '';
      return `${reason.scope} needs ${capability}${where} or kernel.perf_event_paranoid at ${MOST_PARANOID[reason.scope]} or less, and it is ${reason.level}`;
    }
    case 'bpf-refused':
      return reason.code === 'EPERM'
        ? 'BPF needs root, or CAP_BPF and CAP_PERFMON, outside any user namespace'
        : `BPF cannot be used here (${reason.file}: ${reason.code})`;
    case 'perf-records-refused':
      return reason.code === 'EACCES'
        ? "perf's records need CAP_PERFMON, or this user's own processes and kernel.perf_event_paranoid at 2 or less"
        : `perf's records cannot be had here (${reason.file}: ${reason.code})`;
    case 'no-pmu':
      return `this machine has no PMU named ${reason.pmu}`;
    case 'no-pmu-event':
      return `this machine's ${reason.pmu} PMU has no event named ${reason.event}`;
    case 'machine-wide-pmu':
      return `the ${reason.pmu} PMU counts for the whole machine, and cannot tell one workload from another`;
    case 'bad-scale':
      return `the ${reason.pmu} PMU gives it a scale that is not a number above 0`;
    case 'nvml':
      return within(
        '',
        NVML[reason.nvmlCode] ?? 'the driver refused',
        ` (${reason.call} returned ${reason.nvmlCode})`,
      );
    case 'nvml-not-loaded':
      return [
        `cannot load NVML (${reason.loaderMessage})`,
        'Install the NVIDIA driver, or set ISOMETER_NVML_LIBRARY to the path of its libnvidia-ml.so.1',
      ];
    case 'nvml-not-started':
      return within('cannot start NVML: ', wordingOf(reason.reason));
    case 'gpu-slow':
      return [
        `${reason.what} took over ${reason.deadlineMs} ms`,
        'Check `nvidia-smi` and `dmesg`, and that persistence mode is on',
      ];
    case 'on-gpu':
      return within(`GPU ${reason.index}: `, wordingOf(reason.reason));
    case 'gpu-lacks':
      return within(`GPU ${reason.index} gives no ${reason.figure}: `, wordingOf(reason.reason));
    case 'gpu-foreign-processes':
      return [`GPU ${reason.index} has processes that match no pid here`, PLAIN['gpu-unattributed'][1]];
    case 'gpu-in-mig-mode':
      return `GPU ${reason.index} is in MIG mode, in which the driver gives no utilisation`;
    case 'no-such-gpu':
      return `there is no GPU ${reason.gpu}: \`nvidia-smi -L\` lists them`;
    case 'granted-gpu-silent':
      return `${reason.gpu} does not answer, and it holds that GPU`;
    case 'posted':
      return PLAIN.unread;
    case 'error':
      return reason.message;
    default:
      return PLAIN[reason.kind];
  }
}

/** As `unavailable` has it. */
export function describeReason(reason: Reason, context?: ReasonContext): string {
  const wording = wordingOf(reason, context);
  return typeof wording === 'string' ? wording : `${wording[0]}. ${wording[1]}.`;
}

/** Whether a reason says only that its target was ending. A recording keeps a reason's words, and not its kind. */
export function saysTargetEnded(words: string): boolean {
  const kinds = ['target-ended', 'reaped', 'exited', 'no-memory'] as const;
  return kinds.some((kind) => PLAIN[kind] === words) || /^\/.*(?<!or the cgroup) was removed$/s.test(words);
}

/** The cause and the fix apart, as `isometer doctor` shows them. */
export function gapOf(reason: Reason): { reason: string; fix: string | undefined } {
  const wording = wordingOf(reason);
  if (typeof wording !== 'string') return { reason: wording[0], fix: wording[1] };
  const fix =
    reason.kind === 'paranoid'
      ? `sudo sysctl kernel.perf_event_paranoid=${MOST_PARANOID[reason.scope]}`
      : MACHINE_FIXES[reason.kind];
  return { reason: wording, fix };
}

/** Names no cgroup, so that one line can stand for many with the same reason. */
export function describeReasonBriefly(reason: Reason, metric?: ReasonContext['metric']): string {
  if (reason.kind !== 'cgroup-file') return describeReason(reason, { metric });
  return reason.code ? `${reason.file}: ${reason.code}` : `${reason.file} does not hold it`;
}
