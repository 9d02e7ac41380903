import type { Command } from 'commander';
import type { RunOptions } from '../containers/run.js';
import type { ProfileFlags } from '../sampling/stacks/options.js';

/** The flags of every command that starts a workload. */
export interface WorkloadFlags {
  events?: string[];
  interval?: string;
  memory?: string;
  swap?: string;
  cpus?: string;
  cpuWeight?: string;
  cpuset?: string;
  pids?: string;
  gpus?: string;
  gpusUnenforced?: boolean;
  ioReadBps?: string;
  ioWriteBps?: string;
  ioReadIops?: string;
  ioWriteIops?: string;
  ioDevice?: string;
  timeout?: string;
  cpuTime?: string;
  killGrace?: string;
  user?: string;
  rootfs?: string;
  cgroupRoot?: string;
  cgroup: boolean;
}

export interface RunFlags extends WorkloadFlags, ProfileFlags {
  json?: string;
  record?: string;
  html?: string;
  force?: boolean;
  processes?: boolean;
  /** `--no-arguments` makes it false. */
  arguments?: boolean;
  quiet?: boolean;
}

export const collect = (value: string, earlier: string[] = []): string[] => [...earlier, value];

export function addWorkloadFlags(command: Command): Command {
  return command
    .optionsGroup('Measuring:')
    .option(
      '-e, --events <list>',
      'perf events, as perf stat takes them; "none" for none (repeatable)',
      collect,
    )
    .option('--interval <time>', 'how often to sample resident memory (default: 10ms, slowing to 50ms)')
    .option('--cgroup-root <path>', 'create cgroups beneath this one')
    .option('--no-cgroup', 'measure without cgroups')
    .optionsGroup('Limits:')
    .option('--memory <size>', 'memory, swap included, as in 512M')
    .option('--swap <size>', 'swap allowed on top of --memory, or "unlimited"')
    .option('--cpus <cores>', 'CPU time a second, as in 0.5')
    .option('--cpu-weight <weight>', 'share of a contended CPU, 1 to 10000; others have 100')
    .option('--cpuset <list>', 'the CPUs to run on, as in 0-3,8')
    .option('--pids <count>', 'processes and threads')
    .option('--gpus <count>', 'whole NVIDIA GPUs of its own; it can open no other (needs root)')
    .option('--gpus-unenforced', 'where that cannot be enforced, only set CUDA_VISIBLE_DEVICES')
    .option('--io-read-bps <size>', 'bytes read from disk a second')
    .option('--io-write-bps <size>', 'bytes written to disk a second')
    .option('--io-read-iops <count>', 'disk reads a second')
    .option('--io-write-iops <count>', 'disk writes a second')
    .option('--io-device <path>', "the disk that these apply to (default: the current directory's)")
    .option('--timeout <time>', 'wall time, as in 90s')
    .option('--cpu-time <time>', 'CPU time of all its processes together')
    .option('--kill-grace <time>', 'from SIGTERM to SIGKILL at a time limit (default: 3s)')
    .option('--user <user[:group]>', 'run as this user (needs root)')
    .option('--rootfs <directory>', 'run with this directory as the root (needs root)');
}

export function toRunOptions(flags: WorkloadFlags): RunOptions {
  const { memory, swap, cpus, cpuWeight, cpuset, pids, gpus, timeout, cpuTime, killGrace } = flags;
  const { events, interval, user, rootfs, cgroup, cgroupRoot } = flags;
  const io = {
    device: flags.ioDevice,
    readBytesPerSecond: flags.ioReadBps,
    writeBytesPerSecond: flags.ioWriteBps,
    readsPerSecond: flags.ioReadIops,
    writesPerSecond: flags.ioWriteIops,
  };
  const limitsIo = Object.values(io).some((value) => value !== undefined);
  return {
    events: events?.filter((list) => list !== 'none'),
    limits: {
      memory,
      swap,
      cpus,
      cpuWeight,
      cpuset,
      pids,
      gpus,
      timeout,
      cpuTime,
      killGrace,
      io: limitsIo ? io : undefined,
    },
    gpu: { allowUnenforced: flags.gpusUnenforced },
    interval,
    user,
    rootfs,
    cgroup,
    cgroupRoot,
  };
}
