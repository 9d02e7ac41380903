import { codeOf, messageOf } from '../common/errors.js';
import type { DeviceState } from '../gpu/device-reader.js';
import { driverVersion, listGpus } from '../gpu/inventory.js';
import { takeSnapshot } from '../gpu/snapshot.js';
import { AS_ROOT, cgroupGap } from './cgroup-gaps.js';
import { type Check, type Evidence, type Finding, type Gap, missing, ok, partial } from './check.js';
import { trialRun } from './trial.js';

/** GPU errors read `Cause. Fix.` */
function gpuGap(error: unknown): Gap {
  const message = messageOf(error);
  const [, reason = message, fix] = /^(.*?)\. ([A-Z].*?)\.?$/s.exec(message) ?? [];
  return { reason, fix };
}

async function devices(): Promise<Finding> {
  try {
    const names = (await listGpus()).map(({ name, uuid }) => name ?? uuid);
    const driver = `driver ${await driverVersion()}`;
    if (names.length === 0) return missing({ reason: `no GPU answers ${driver}`, fix: 'see nvidia-smi' });
    const counts = [...new Set(names)].map(
      (name) => `${names.filter((each) => each === name).length} x ${name}`,
    );
    return ok([...counts, driver].join(', '));
  } catch (error) {
    return missing(gpuGap(error));
  }
}

/** What keeps a GPU's use from being measured in full. */
function flawOf(state: DeviceState): string | undefined {
  if ('failure' in state) return state.failure;
  const { index, gpu, clients, levels } = state;
  if (typeof clients === 'string') return clients;
  if (clients.some(({ origin }) => !origin))
    return `GPU ${index} has processes that match no pid here. Run in the pid namespace of the host.`;
  if (gpu.migEnabled) return `GPU ${index} is in MIG mode, in which the driver gives no utilisation`;
  if (typeof levels.utilizationPercent === 'string')
    return `GPU ${index} gives no utilisation: ${levels.utilizationPercent}`;
  if (typeof state.energyJoules === 'string' && typeof levels.powerWatts === 'string')
    return `GPU ${index} gives no energy: ${levels.powerWatts}`;
  return undefined;
}

async function use(): Promise<Finding> {
  const snapshot = await takeSnapshot();
  if (typeof snapshot === 'string') return missing(gpuGap(snapshot));
  const flaw = snapshot.map(flawOf).find(Boolean);
  if (!flaw) return ok('memory, utilisation and energy');
  return snapshot.every((state) => 'failure' in state) ? missing(gpuGap(flaw)) : partial(gpuGap(flaw));
}

/** Closing every GPU takes the same rights as granting one, but needs no driver and claims nothing. */
async function access({ options }: Evidence): Promise<Finding> {
  try {
    await trialRun(options, { gpus: 0 });
    return ok();
  } catch (error) {
    if (codeOf(error) !== 'LIMIT_UNENFORCEABLE') throw error;
    const reason = messageOf((error as Error).cause).replace(/^cannot enforce access to GPUs: |\.$/g, '');
    const gap: Gap = reason.startsWith('cannot set') ? { reason } : cgroupGap(reason);
    // A delegated cgroup is not enough for device rules.
    return missing(process.geteuid?.() === 0 ? gap : { ...gap, fix: AS_ROOT });
  }
}

export const GPUS: readonly Check[] = [
  { id: 'gpu.devices', title: 'NVIDIA GPUs', examine: devices },
  { id: 'gpu.usage', title: 'GPU use', examine: use },
  { id: 'gpu.access', title: 'Enforcing --gpus', examine: access },
];
