import { definedOnly } from '../common/objects.js';
import type { GpuDeviceTotals, GpuUsage } from '../metrics/gpu-usage.js';
import { hasTrait } from '../metrics/method.js';
import type { ProcessRow } from '../metrics/process-table.js';
import type { CpuUsage, IoUsage, MemoryUsage, PerfCount, Usage } from '../metrics/usage.js';
import { type DerivedRates, derivedRates } from '../perf/index.js';
import type { ResolvedLimits } from '../resources/limits.js';
import type { Termination } from './termination.js';

/** What a command and all that it started used. docs/run.md explains each field. */
export interface RunResult {
  schemaVersion: 1;
  command: string[];
  /** When the command started, in ISO 8601 and UTC. */
  startedAt: string;
  /** The name of the machine that it ran on. */
  host: string;
  exitCode: number | null;
  signal: string | null;
  limitation: 'memory' | 'pids' | 'timeout' | 'cpu-time' | null;
  /** Says more about the limitation, or why the exit status is unknown. */
  message?: string;
  wallSeconds?: number;
  cpu?: CpuUsage;
  memory?: Pick<MemoryUsage, 'peakBytes' | 'peakRssBytes' | 'oomKills'>;
  io?: IoUsage;
  /** For how long it waited for a CPU, for memory and for I/O. */
  pressure?: Usage['pressure'];
  /** Only if it was granted a GPU or was seen on one. */
  gpu?: Pick<GpuUsage, 'peakMemoryBytes' | 'meanUtilizationPercent'> & { devices: GpuDeviceTotals[] };
  perf: Record<string, PerfCount>;
  rates: DerivedRates;
  /** Processes that outlived the command. They were counted, then killed. */
  leftoverProcesses: number;
  limits: ResolvedLimits;
  method: Record<string, string>;
  unavailable: Record<string, string>;
  warnings: string[];
  /** What `processTable` leaves out. */
  processCoverage?: {
    /** The part of `cpu` that is in no row. */
    unaccountedCpuSeconds?: number;
    /** Records of forks, execs and exits that the kernel had no room for. */
    lostRecords: number;
    /** Why a better method than `method.processTable` was not used. */
    fallbackReason?: string;
  };
  /** With the option `processTable`: a row for each process, parents first. docs/processes.md explains it. */
  processTable?: ProcessRow[];
  /** Only for an output that was `'pipe'`. */
  stdout?: string;
  stderr?: string;
}

const REPORTED_PATHS =
  /^(?:(?:cpu|memory|io)$|cpu\.(?:user|system)|memory\.peak|io\.|pressure|perf|posix|cgroups\/)/;
const UNREPORTED_PARTS = ['pids', 'faults', 'scheduler', 'spec'];
const REPORTED_GPU_PATHS = /^gpu(?:$|\/|\.unread|(?:\.devices\.\d+)?\.(?:peak|mean|energy))/;

function gpuTotals({ peakMemoryBytes, meanUtilizationPercent, devices = [] }: GpuUsage): RunResult['gpu'] {
  const totalsOf = (device: GpuDeviceTotals) => {
    const { index, uuid, name, migEnabled, shared } = device;
    const { measuredSeconds, energyJoules, meanUtilizationPercent, peakMemoryUsedBytes } = device;
    const totals = { measuredSeconds, energyJoules, meanUtilizationPercent, peakMemoryUsedBytes };
    return definedOnly({ index, uuid, name, migEnabled, shared, ...totals });
  };
  return definedOnly({ peakMemoryBytes, meanUtilizationPercent, devices: devices.map(totalsOf) });
}

const UNFOLLOWED =
  'its counters missed most of its CPU time. The kernel stops them at a set-user-ID program: measure from inside it, as in sudo isometer run';

/** A little CPU time, before exec and during exit, is always outside the counters. */
function countersMissedMost({ cpu, perf }: Termination['usage']): boolean {
  const countedMs = perf?.task_clock?.value;
  if (!cpu || countedMs === undefined) return false;
  const usedMs = 1000 * (cpu.userSeconds + cpu.systemSeconds);
  const stoppedAtExec = countedMs < Math.min(0.05, usedMs / 50);
  return stoppedAtExec || (usedMs > 250 && countedMs < usedMs / 2);
}

/** CPU time without what the first process spent before exec, on joining its cgroups and waiting for us. */
function lessSetUp({ cpu, method }: Termination['usage'], setUpNanos: number): CpuUsage | undefined {
  if (!cpu || !hasTrait(method.cpu, 'includesSetUp')) return cpu;
  const total = cpu.userSeconds + cpu.systemSeconds;
  if (total <= setUpNanos / 1e9) return cpu;
  const less = (seconds: number) => Math.round(seconds * (1e9 - setUpNanos / total)) / 1e9;
  return { ...cpu, userSeconds: less(cpu.userSeconds), systemSeconds: less(cpu.systemSeconds) };
}

export function toRunResult(
  { usage, ...termination }: Termination,
  {
    command,
    startedAt,
    host,
    limits,
    warnings,
  }: Pick<RunResult, 'command' | 'startedAt' | 'host' | 'limits' | 'warnings'>,
  setUpNanos = 0,
): RunResult {
  const { memory, io, pressure, perf: counts = {} } = usage;
  const method = Object.fromEntries(
    Object.entries(usage.method).filter(([part]) => !UNREPORTED_PARTS.includes(part)),
  );
  const isRepeated = (path: string) => path.startsWith('pressure.') && 'pressure' in usage.unavailable;
  const unavailable = Object.fromEntries(
    Object.entries(usage.unavailable).filter(
      ([path]) => (REPORTED_PATHS.test(path) || REPORTED_GPU_PATHS.test(path)) && !isRepeated(path),
    ),
  );
  const unfollowed = countersMissedMost(usage) ? Object.keys(counts) : [];
  for (const name of unfollowed) unavailable[`perf.${name}`] = UNFOLLOWED;
  const perf = unfollowed.length > 0 ? {} : counts;
  if (termination.wallSeconds === undefined)
    unavailable.wallSeconds = termination.message ?? 'it never started';
  return definedOnly<RunResult>({
    schemaVersion: 1,
    command,
    startedAt,
    host,
    exitCode: termination.exitCode,
    signal: termination.signal,
    limitation: termination.limitation as RunResult['limitation'],
    message: termination.message,
    wallSeconds: termination.wallSeconds,
    cpu: lessSetUp(usage, setUpNanos),
    memory:
      memory &&
      definedOnly({
        peakBytes: memory.peakBytes,
        peakRssBytes: memory.peakRssBytes,
        oomKills: memory.oomKills,
      }),
    io,
    pressure,
    gpu: usage.gpu && gpuTotals(usage.gpu),
    perf,
    rates: derivedRates(perf),
    leftoverProcesses: termination.leftoverProcesses,
    limits,
    method,
    unavailable,
    warnings,
  });
}
