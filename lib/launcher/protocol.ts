// What a launcher and its owner say to each other. Launchers outlive upgrades, so either may be the newer one.
//
// An owner's first `sync` names its version, and the launcher answers `hello` with its own before the usual reply.
// Version 1 ignores that field and is silent. A version only adds commands, trailing fields and events:
// - A launcher ignores fields that it does not know, and fails a command that it does not know with ENOSYS.
// - An owner ignores events that it does not know, and checks `Launcher.protocol` before it needs a newer command.
// - Commands and events stay in order, so a launcher that serves several runs needs no ids for them.
// - A job's bytes never cross this socket. A relay or a terminal has a file of its own, which a command names, so
//   that a slow reader holds up no command.

/**
 * Version 2 added `hello`, `notice`, `environ`, `inherit`, `chown`, `make-pipe`, `relay`, the two resets, and the limit
 * on CPU time.
 */
export const PROTOCOL_VERSION = 2;

/** Text, or raw bytes for an argument that is not valid UTF-8. */
export type Word = string | Buffer;

/** Arranges cgroups. The launcher kills and removes what it has created or adopted. */
export type CgroupCommand =
  | ['create' | 'adopt' | 'ensure' | 'thaw-into', path: string]
  | ['write', path: string, text: string]
  | ['copy', from: string, to: string]
  | ['vacate', cgroup: string, leaf: string, ...pids: number[]];

type MountKind = 'bind' | 'bind-read-only' | 'device' | 'tmpfs' | 'symlink' | 'make-read-only';

/** native/launcher/commands.cc carries these out in order. After a failure it skips to the next `sync`. */
export type Command =
  | CgroupCommand
  | ['argv', ...Word[]]
  | ['argv0', name: string]
  /** Replaces the environment that the launcher was started with. */
  | ['environ', ...entries: Word[]]
  | ['inherit', ...fields: (Word | number)[]]
  | ['setenv', name: string, value: string]
  | ['cwd' | 'rootfs' | 'join-v1' | 'join-v2', path: string]
  /** Any of these, or `rootfs`, gives the workload a mount namespace of its own. See native/launcher/mounts.h. */
  | ['mount', kind: MountKind, target: string, source: string]
  /** An flock that the launcher holds for as long as it lives. `lock` fails with EAGAIN if another has it. */
  | ['lock' | 'unlock', path: string]
  | ['user', uid: number, gid: number, ...groups: number[]]
  /** Gives a pipe to the workload's user, who can then open it again as /dev/stdout. */
  | ['chown', fd: number, uid: number, gid: number]
  /** The first keeps a real-time policy from the workload. The second lets it use every CPU of its cpuset. */
  | ['reset-on-fork' | 'reset-affinity']
  | ['new-session' | 'fork' | 'count-cpu' | 'remove']
  | ['sync', ownersVersion?: number]
  /** Once released, the workload outlives its owner, and is found again through this directory. */
  | ['persist', directory: string]
  /** Makes a named pipe, which the workload gets as `fd`. */
  | ['make-pipe', path: string, fd: number]
  /** Appends what comes through that pipe, if there is one, to a file that exists. See native/launcher/relay.h. */
  | ['relay', pipe: string, log: string]
  | ['follow', pid: number, startTicks: number, startedNanos: number]
  | ['release', quietNanos: number]
  /** 0 is no limit. CPU time is read from a cgroup's `cpuCounter`, or added up over processes if that is empty. */
  | ['timeout', nanos: number, graceNanos: number, cpuNanos: number, cpuCounter: string]
  | ['terminate', graceNanos: number, limitation: string]
  | ['signal' | 'signal-if-outside-group' | 'expect-signal', signal: number]
  | ['rename', name: string];

/** The answer to `sync`. A field is 0 until the step that sets it. */
export interface Progress {
  readonly pid: number;
  readonly startTicks: number;
  /** On the monotonic clock. */
  readonly startedNanos: number;
}

export interface Failure {
  readonly call: string;
  readonly errno: number;
  readonly path: string;
}

/** Sent when every process is dead. The optional figures are absent if the command never started. */
export interface ExitReport {
  readonly startedNanos: number;
  /** Processes that outlived the first one, and those that could not be killed. */
  readonly leftovers: number;
  readonly survivors: number;
  readonly limitation?: string;
  readonly status?: number;
  readonly wallNanos?: number;
  /** CPU time that the first process spent before exec. rusage and a v2 cgroup include it. */
  readonly setUpNanos?: number;
  readonly userNanos?: number;
  readonly systemNanos?: number;
  readonly largestRssBytes?: number;
  readonly readBytes?: number;
  readonly writeBytes?: number;
  /** What the launcher wrote on the workload's behalf. `writeBytes` leaves it out. */
  readonly relayedWriteBytes?: number;
  readonly taskClockNanos?: number;
  readonly hostStealNanos?: number;
}

/** Something that a launcher did, of which the user should know. */
export type Notice = 'left-realtime';

export type Event =
  | { event: 'hello'; protocol: number }
  | { event: 'notice'; notice: Notice }
  | ({ event: 'done' } & Progress)
  | ({ event: 'failed' } & Failure)
  | ({ event: 'exited' } & ExitReport)
  | { event: 'limited'; limitation: string };

const NUL = Buffer.of(0);

export function encode(commands: readonly Command[]): string | Buffer {
  const fields = commands.flatMap((command) => [command.length, ...command]);
  if (fields.every((field) => typeof field !== 'object')) return `${fields.join('\0')}\0`;
  return Buffer.concat(
    fields.flatMap((field) => [typeof field === 'object' ? field : Buffer.from(`${field}`), NUL]),
  );
}

/** At most a century or so, which the launcher can add to its clock. */
export const toNanos = (seconds: number): number => Math.min(Math.round(seconds * 1e9), 4e18);
