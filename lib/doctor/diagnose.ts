import { release } from 'node:os';
import { ALL_CONTROLLERS } from '../cgroup/cgroups.js';
import { currentLayout } from '../cgroup/layout.js';
import { openParentCgroups, type SiteOptions } from '../cgroup/parent-cgroups.js';
import { messageOf } from '../common/errors.js';
import { loadAddon } from '../native/addon.js';
import { probePerf } from '../perf/index.js';
import { type Check, type CheckFinding, type Evidence, missing, trialRun } from './check.js';
import { COUNTING } from './counting.js';
import { GPUS } from './gpus.js';
import { LIMITING } from './limiting.js';
import { MEASURING } from './measuring.js';
import { rememberControllers } from './restore.js';

const CHECKS: readonly Check[] = [...MEASURING, ...LIMITING, ...COUNTING, ...GPUS];

export type CheckResult = Pick<Check, 'id' | 'title'> & CheckFinding;

export interface Diagnosis {
  schemaVersion: 1;
  machine: { kernel: string; arch: string; node: string; uid?: number; cgroups: string };
  checks: CheckResult[];
}

function once<Value>(work: () => Promise<Value>): () => Promise<Value> {
  let result: Promise<Value> | undefined;
  return () => (result ??= work());
}

function describeMachine(): Diagnosis['machine'] {
  const versions = [...new Set(currentLayout().map(({ version }) => `v${version}`))];
  return {
    kernel: release(),
    arch: process.arch,
    node: process.versions.node,
    uid: process.geteuid?.(),
    cgroups: versions.length > 1 ? 'hybrid' : (versions[0] ?? 'none'),
  };
}

/** Tries each thing that isometer can measure or limit. Rejects for a bad cgroup root, or without the addon. */
export async function diagnose(options: SiteOptions): Promise<Diagnosis> {
  loadAddon();
  const restore = rememberControllers(options);
  const evidence: Evidence = {
    options,
    parentCgroups: once(() => openParentCgroups(options, ALL_CONTROLLERS)),
    perf: once(probePerf),
    plainRun: once(() => trialRun(options)),
  };
  const checks: CheckResult[] = [];
  for (const { id, title, examine } of CHECKS) {
    const finding = await examine(evidence).catch((error) => missing({ reason: messageOf(error) }));
    checks.push({ id, title, ...finding });
  }
  await restore();
  return { schemaVersion: 1, machine: describeMachine(), checks };
}
