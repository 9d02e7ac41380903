import { type Controller, directoriesOf } from '../cgroup/cgroups.js';
import type { Obstacle } from '../cgroup/obstacles.js';
import { hasOwnProc } from '../common/process-identity.js';
import { hasTrait } from '../metrics/method.js';
import { gapOf } from '../metrics/reasons.js';
import { metricsOf } from '../metrics/table.js';
import { readUsage } from '../sampling/probe.js';
import { AS_ROOT, cgroupGap } from './cgroup-gaps.js';
import {
  type Check,
  type CheckFinding,
  type Evidence,
  type Gap,
  missing,
  ok,
  partial,
  trialRun,
} from './check.js';

const NO_PEAK: Gap = { reason: 'this kernel keeps no peak for a cgroup', fix: 'use Linux 5.19 or later' };
const NO_PRESSURE: Gap = {
  reason: 'this kernel keeps no pressure stall times for a cgroup',
  fix: 'boot with psi=1 on the command line of a kernel built with CONFIG_PSI',
};

const FOR_BPF =
  'allow bpf and perf_event_open, as with docker run --cap-add BPF --cap-add PERFMON, on a kernel built with CONFIG_DEBUG_INFO_BTF';

const behind = (obstacle: Obstacle | undefined, controller: Controller): CheckFinding =>
  missing(cgroupGap(obstacle ?? { kind: 'no-cgroup', controller }));

async function measured(evidence: Evidence, part: 'cpu' | 'memory' | 'io'): Promise<CheckFinding> {
  const { method, unavailable, obstacles } = await evidence.plainRun();
  const source = method[part];
  const obstacle = obstacles?.[part === 'cpu' ? 'cpuacct' : part];
  if (obstacle) return source ? partial(cgroupGap(obstacle), source) : missing(cgroupGap(obstacle));
  if (!source) return missing({ reason: unavailable[part] ?? `a run reported no ${part}` });
  return hasTrait(source, 'sampled') ? partial(NO_PEAK, source) : ok(source);
}

async function cgroups({ parentCgroups, plainRun }: Evidence): Promise<CheckFinding> {
  const { parents, obstacles } = await parentCgroups();
  const places = directoriesOf(parents).map(({ path }) => path);
  if (places.length === 0) return behind(obstacles.memory, 'memory');
  const refusal = (await plainRun()).obstacles?.unified;
  if (refusal?.kind === 'not-entered') return behind(refusal, 'unified');
  return ok(
    `beneath ${places[0]}${places.length > 1 ? `, and in ${places.length - 1} more hierarchies` : ''}`,
  );
}

async function pressure({ parentCgroups }: Evidence): Promise<CheckFinding> {
  const { parents, obstacles } = await parentCgroups();
  if (!parents.unified) return behind(obstacles.unified, 'unified');
  const subject = {
    kind: 'cgroup',
    name: parents.unified.path,
    cgroups: { unified: parents.unified },
  } as const;
  const usage = await readUsage(subject, metricsOf('cgroup', ['pressure']));
  return usage.pressure ? ok(Object.keys(usage.pressure).join(', ')) : missing(NO_PRESSURE);
}

async function processes(): Promise<CheckFinding> {
  return hasOwnProc() ? ok() : missing(gapOf({ kind: 'foreign-proc' }));
}

async function processTable({ options }: Evidence): Promise<CheckFinding> {
  const { method, processCoverage, unavailable } = await trialRun({ ...options, processTable: true });
  if (!processCoverage) return missing({ reason: unavailable.processTable as string });
  const { fallbackReason: reason } = processCoverage;
  if (!reason) return ok(method.processTable);
  return partial({ reason, fix: process.geteuid?.() === 0 ? FOR_BPF : AS_ROOT }, method.processTable);
}

export const MEASURING: readonly Check[] = [
  { id: 'measure.cgroups', title: 'Cgroups', examine: cgroups },
  { id: 'measure.processes', title: 'Processes', examine: processes },
  { id: 'measure.processTable', title: 'Process table', examine: processTable },
  { id: 'measure.cpu', title: 'CPU time', examine: (evidence) => measured(evidence, 'cpu') },
  { id: 'measure.memory', title: 'Peak memory', examine: (evidence) => measured(evidence, 'memory') },
  { id: 'measure.io', title: 'Disk I/O', examine: (evidence) => measured(evidence, 'io') },
  { id: 'measure.pressure', title: 'Pressure stalls', examine: pressure },
];
