import { codeOf } from '../../common/errors.js';
import { chosenNames, type IsolationOptions } from '../registry.js';
import { parseGpuOptions } from './options.js';
import { discoverPool } from './pool.js';

/** How many GPUs a containerizer with these options hands out. */
export async function countGpus(options: IsolationOptions): Promise<number> {
  const { indices } = parseGpuOptions(options.gpu);
  if (!chosenNames(options).includes('gpu/nvidia') || indices?.length === 0) return 0;
  try {
    return (await discoverPool({ indices })).usable.length;
  } catch (error) {
    if (codeOf(error) === 'GPU_UNAVAILABLE' && !indices) return 0;
    throw error;
  }
}
