import { readFile } from 'node:fs/promises';
import { ignore } from '../../common/promises.js';
import { replaceFile } from '../../common/replace-file.js';
import type { CpuUsage } from '../../metrics/usage.js';
import { CPU_FLOOR_FILE, FORMAT_VERSION } from './format.js';

type Split = Pick<CpuUsage, 'userSeconds' | 'systemSeconds'>;

const NOTHING: Split = { userSeconds: 0, systemSeconds: 0 };

const isTime = (seconds: number) => Number.isFinite(seconds) && seconds >= 0;

async function readFloor(path: string): Promise<Split> {
  const { version, userSeconds, systemSeconds } = JSON.parse(await readFile(path, 'utf8'));
  const isValid = version === FORMAT_VERSION && [userSeconds, systemSeconds].every(isTime);
  return isValid ? { userSeconds, systemSeconds } : NOTHING;
}

/**
 * Without cgroup v2, the division of CPU time into user and system is ours, and a new owner would make it afresh.
 * This stores what was last reported, so that neither part falls across a restart. A file that is lost costs only that.
 */
export class CpuFloor {
  readonly #path: string;
  #floor: Promise<Split> | undefined;

  constructor(directory: string) {
    this.#path = `${directory}/${CPU_FLOOR_FILE}`;
  }

  /** The same total, divided so that both parts are at least what they were. It never rejects. */
  async raise(cpu: CpuUsage): Promise<CpuUsage> {
    const earlier = this.#floor ?? readFloor(this.#path).catch(() => NOTHING);
    this.#floor = earlier.then((floor) => this.#advance(floor, cpu));
    return { ...cpu, ...(await this.#floor) };
  }

  async #advance(floor: Split, cpu: Split): Promise<Split> {
    const total = cpu.userSeconds + cpu.systemSeconds;
    if (total <= floor.userSeconds + floor.systemSeconds) return floor;
    const split = {
      userSeconds: Math.max(floor.userSeconds, Math.min(cpu.userSeconds, total - floor.systemSeconds)),
      systemSeconds: Math.max(floor.systemSeconds, Math.min(cpu.systemSeconds, total - floor.userSeconds)),
    };
    // It need not be synced: no container outlives the page cache.
    const text = `${JSON.stringify({ version: FORMAT_VERSION, ...split })}\n`;
    await replaceFile(this.#path, text, { flush: false }).catch(ignore);
    return split;
  }
}
