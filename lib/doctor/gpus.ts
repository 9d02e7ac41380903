import { codeOf } from '../common/errors.js';
import type { DeviceState } from '../gpu/device-reader.js';
import { driverVersion, listGpus } from '../gpu/inventory.js';
import { GpuError } from '../gpu/reasons.js';
import { takeSnapshot } from '../gpu/snapshot.js';
import { gapOf, isReason, type Reason } from '../metrics/reasons.js';
import { AS_ROOT, refusalGap } from './cgroup-gaps.js';
import { type Check, type CheckFinding, type Evidence, missing, ok, partial, trialRun } from './check.js';

async function devices(): Promise<CheckFinding> {
  try {
    const names = (await listGpus()).map(({ name, uuid }) => name ?? uuid);
    const driver = `driver ${await driverVersion()}`;
    if (names.length === 0) return missing({ reason: `no GPU answers ${driver}`, fix: 'see nvidia-smi' });
    const counts = [...new Set(names)].map(
      (name) => `${names.filter((each) => each === name).length} x ${name}`,
    );
    return ok([...counts, driver].join(', '));
  } catch (error) {
    return missing(gapOf(GpuError.reasonOf(error)));
  }
}

/** What keeps a GPU's use from being measured in full. */
function flawOf(state: DeviceState): Reason | undefined {
  if ('failure' in state) return state.failure;
  const { index, gpu, clients, levels, energyJoules } = state;
  const { utilizationPercent, powerWatts } = levels;
  if (isReason(clients)) return clients;
  if (clients.some(({ origin }) => !origin)) return { kind: 'gpu-foreign-processes', index };
  if (gpu.migEnabled) return { kind: 'gpu-in-mig-mode', index };
  if (isReason(utilizationPercent))
    return { kind: 'gpu-lacks', index, figure: 'utilisation', reason: utilizationPercent };
  if (isReason(energyJoules) && isReason(powerWatts))
    return { kind: 'gpu-lacks', index, figure: 'energy', reason: powerWatts };
  return undefined;
}

async function use(): Promise<CheckFinding> {
  const snapshot = await takeSnapshot();
  if (isReason(snapshot)) return missing(gapOf(snapshot));
  const flaw = snapshot.map(flawOf).find(Boolean);
  if (!flaw) return ok('memory, utilisation and energy');
  return snapshot.every((state) => 'failure' in state) ? missing(gapOf(flaw)) : partial(gapOf(flaw));
}

/** Closing every GPU takes the same rights as granting one, but needs no driver and claims nothing. */
async function access({ options }: Evidence): Promise<CheckFinding> {
  try {
    await trialRun(options, { gpus: 0 });
    return ok();
  } catch (error) {
    if (codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
    const gap = refusalGap(error);
    // A delegated cgroup is not enough for device rules.
    return missing(process.geteuid?.() === 0 ? gap : { ...gap, fix: AS_ROOT });
  }
}

export const GPUS: readonly Check[] = [
  { id: 'gpu.devices', title: 'NVIDIA GPUs', examine: devices },
  { id: 'gpu.usage', title: 'GPU use', examine: use },
  { id: 'gpu.access', title: 'Enforcing --gpus', examine: access },
];
