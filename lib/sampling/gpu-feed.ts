import { isDeepStrictEqual } from 'node:util';
import { GpuAccount } from '../gpu/account.js';
import { DeviceGauge } from '../gpu/device-gauge.js';
import type { GpuFigure } from '../gpu/figure.js';
import { isInCgroups, isInTree, isProcess, type Membership } from '../gpu/membership.js';
import type { GpuSnapshot } from '../gpu/snapshot.js';
import { watchGpus } from '../gpu/watch.js';
import { describeReason, isReason, type Reason } from '../metrics/reasons.js';
import type { Metric } from '../metrics/table.js';
import { samplerBinding } from '../native/sampler.js';
import type { Feed } from './feed.js';
import type { Subject } from './subject.js';

const SHORTEST_POLL_MS = 100;
const LONGEST_POLL_MS = 500;
/** A value is given out for this long after the next one was due. */
const GRACE_MS = 500;

/** Takes in a snapshot, and gives a subject's figures by the last word of their names. */
type Gauge = (snapshot: GpuSnapshot) => Readonly<Record<string, GpuFigure>>;

export const isGpuMetric = ({ part }: Metric) => part === 'gpu' || part === 'gpuDevice';

/** Tells which of a GPU's processes are the subject's. */
export function membershipOf({ cgroups, process }: Subject): Membership | undefined {
  return isInCgroups(cgroups) ?? (process && (process.descendants ? isInTree : isProcess)(process.pid));
}

function gaugeOf(subject: Subject): Gauge | undefined {
  if (subject.gpu !== undefined) {
    const device = new DeviceGauge(subject.gpu);
    return (snapshot) => device.read(snapshot);
  }
  const isMember = membershipOf(subject);
  if (!isMember) return undefined;
  const account = new GpuAccount(isMember);
  return (snapshot) => {
    account.note(snapshot);
    return account.levels;
  };
}

/** Fills one schedule's GPU columns. It polls at a pace of its own, and the sampler picks up the latest. */
export class GpuFeeder {
  readonly #pollMs: number;
  readonly #posters = new Set<(snapshot: GpuSnapshot) => void>();
  #latest: GpuSnapshot | undefined;
  #stop: (() => void) | undefined;

  constructor(intervalMs: number) {
    // Twice a tick, so that two rows do not repeat one reading when the two clocks drift.
    this.#pollMs = Math.min(Math.max(intervalMs / 2, SHORTEST_POLL_MS), LONGEST_POLL_MS);
  }

  feed(feed: Feed, subject: Subject, metrics: readonly Metric[]): void {
    const part = subject.kind === 'gpu' ? 'gpuDevice' : 'gpu';
    const gauge = metrics.some((metric) => metric.part === part) ? gaugeOf(subject) : undefined;
    const chosen = gauge ? metrics.filter((metric) => metric.part === part) : [];
    for (const metric of metrics.filter((metric) => isGpuMetric(metric) && !chosen.includes(metric))) {
      feed.unavailable[metric.name] = describeReason({
        kind: metric.part === 'gpu' ? 'only-for-workloads' : 'only-for-gpus',
      });
    }
    if (!gauge) return;

    const posted: Reason[] = [];
    const describe = (reason: Reason) =>
      describeReason((reason.kind === 'posted' && posted[reason.number]) || reason);
    const columns = chosen.map((metric) => metrics.indexOf(metric));
    for (const metric of chosen) feed.filled.set(metrics.indexOf(metric), { name: metric.name, describe });
    const postbox = samplerBinding().createPostbox();
    feed.sources.push({ kind: 'posted', postbox, columns });
    feed.method[part] = 'nvml';

    const numberOf = (reason: Reason) => {
      const known = posted.findIndex((earlier) => isDeepStrictEqual(earlier, reason));
      return known < 0 ? posted.push(reason) - 1 : known;
    };
    const poster = (snapshot: GpuSnapshot) => {
      const all = gauge(snapshot);
      const figures = chosen.map(
        ({ name }): GpuFigure => all[name.slice(part.length + 1)] ?? { kind: 'gpu-not-read' },
      );
      samplerBinding().post(
        postbox,
        figures.map((figure) => (typeof figure === 'number' ? figure : Number.NaN)),
        figures.map((figure) => (typeof figure === 'number' ? 0 : numberOf(figure))),
        this.#pollMs + GRACE_MS,
      );
    };
    this.#add(poster);
    feed.release = () => {
      this.#posters.delete(poster);
      if (this.#posters.size === 0) this.close();
    };
  }

  close(): void {
    this.#stop?.();
    this.#stop = undefined;
    this.#posters.clear();
  }

  #add(poster: (snapshot: GpuSnapshot) => void): void {
    this.#posters.add(poster);
    // With no driver the next try is seconds away, and a new target need not wait that long to be told.
    if (isReason(this.#latest)) poster(this.#latest);
    this.#stop ??= watchGpus(this.#pollMs, (snapshot) => {
      this.#latest = snapshot;
      for (const post of this.#posters) post(snapshot);
    });
  }
}
