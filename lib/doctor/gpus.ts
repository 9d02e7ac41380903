import { messageOf } from '../common/errors.js';
import { driverVersion, listGpus } from '../gpu/inventory.js';
import { type Check, type Finding, type Gap, missing, ok } from './check.js';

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

export const GPUS: readonly Check[] = [{ id: 'gpu.devices', title: 'NVIDIA GPUs', examine: devices }];
