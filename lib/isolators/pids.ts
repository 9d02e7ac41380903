import type { Cgroup } from '../cgroup/cgroups.js';
import { writeControl } from '../cgroup/limits/control-files.js';
import { countRefusalsAbove, findLimitHit, watchRefusedForks } from '../cgroup/limits/pids.js';
import type { Allotment } from '../resources/limits.js';
import { CgroupIsolator, type LimitSensor } from './cgroup-isolator.js';
import type { Limitation } from './isolator.js';

const limitOf = (max: number | null | undefined) =>
  max ? `limit of ${max} processes and threads` : 'limit on processes and threads';

const REFUSED_FORKS: LimitSensor = {
  applies: ({ limits }) => limits.pids != null,
  watch: watchRefusedForks,
  async check(cgroup, { allotment }) {
    const hit = await findLimitHit(cgroup);
    if (!hit) return undefined;
    const limit =
      hit.whose === 'own'
        ? `The ${limitOf(allotment.limits.pids)}`
        : `An enclosing cgroup's ${limitOf(hit.max)}`;
    return { resource: 'pids', message: `${limit} was reached, so forks failed`, survivable: true };
  },
};

export class PidsIsolator extends CgroupIsolator {
  readonly name = 'cgroups/pids';
  readonly enforces = ['pids'] as const;
  readonly measures = ['pids', 'members'] as const;
  protected readonly controller = 'pids';
  protected override readonly sensor = REFUSED_FORKS;
  /** As they stood when the container got its limit. */
  readonly #refusalsAbove = new WeakMap<Cgroup, Awaited<ReturnType<typeof countRefusalsAbove>>>();

  /** Where a refusal is counted at the limit, the kernel does not say whose fork it was. So that is only a warning. */
  override async finalLimitation(id: string): Promise<Limitation | undefined> {
    const cgroup = this.containers.require(id).container.cgroups.pids;
    const before = cgroup && this.#refusalsAbove.get(cgroup);
    for (const [path, { max, refusals }] of cgroup && before?.size ? await countRefusalsAbove(cgroup) : []) {
      if (refusals > (before?.get(path)?.refusals ?? refusals))
        this.warn(
          `an enclosing cgroup's ${limitOf(max)} was reached while it ran, so its forks may have failed`,
          id,
        );
    }
    return super.finalLimitation(id);
  }

  protected async apply(cgroup: Cgroup, previous: Allotment, { limits }: Allotment): Promise<void> {
    if (limits.pids === previous.limits.pids) return;
    await writeControl(cgroup, 'pids.max', limits.pids ?? 'max');
    if (!this.#refusalsAbove.has(cgroup)) this.#refusalsAbove.set(cgroup, await countRefusalsAbove(cgroup));
  }
}
