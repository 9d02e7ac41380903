// An ExportMetricsServiceRequest in OTLP's JSON encoding.
import type { Snapshot } from '../../collector/collector.js';
import { cachedBy, type Family, type Labels, presentLabels } from '../families.js';
import { attributesOf } from './families.js';

const CUMULATIVE = 2;
const SCHEMA_URL = 'https://opentelemetry.io/schemas/1.44.0';

const encodeAttributes = cachedBy((labels: Labels) =>
  Object.entries(presentLabels(labels, {})).map(([key, value]) => ({
    key,
    value: typeof value === 'number' ? { intValue: `${value}` } : { stringValue: value },
  })),
);

const inNanoseconds = (milliseconds: number) => `${Math.floor(milliseconds)}000000`;

export interface OtlpOrigin {
  readonly resource: Labels;
  readonly version: string;
  /** What a total counts from where no workload's start says, in milliseconds since the epoch. */
  readonly startedAt: number;
}

export function encodeOtlp(families: readonly Family[], snapshot: Snapshot, origin: OtlpOrigin): string {
  const now = Date.now();
  const timeUnixNano = inNanoseconds(now);
  const starts = new Map(
    snapshot.workloads.map((workload) => [attributesOf(workload), workload.description.startedAt]),
  );
  // One metric at a time, so that the objects of a large host are never all alive.
  const metrics = families.flatMap((family) => {
    const { name, help: description, unit, kind } = family;
    const dataPoints: object[] = [];
    family.collect(snapshot, (owner, detail, asDouble) => {
      if (!Number.isFinite(asDouble)) return;
      const attributes = [...encodeAttributes(owner), ...encodeAttributes(detail)];
      const start =
        kind === 'gauge' ? undefined : inNanoseconds(Math.min(starts.get(owner) ?? origin.startedAt, now));
      dataPoints.push({ attributes, startTimeUnixNano: start, timeUnixNano, asDouble });
    });
    const data =
      kind === 'gauge'
        ? { gauge: { dataPoints } }
        : { sum: { dataPoints, aggregationTemporality: CUMULATIVE, isMonotonic: kind === 'counter' } };
    return dataPoints.length > 0 ? JSON.stringify({ name, description, unit, ...data }) : [];
  });
  const resource = JSON.stringify({ attributes: encodeAttributes(origin.resource) });
  const scope = JSON.stringify({ name: 'isometer', version: origin.version });
  return `{"resourceMetrics":[{"resource":${resource},"scopeMetrics":[{"scope":${scope},"schemaUrl":"${SCHEMA_URL}","metrics":[${metrics}]}]}]}`;
}
