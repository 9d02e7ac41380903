import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { Containerizer } from '../containers/containerizer.js';
import { type Duration, parseDuration } from '../metrics/units.js';
import { parseInterval } from '../sampling/monitor-options.js';
import { checkTargetSpec } from '../sampling/subject.js';
import type { TargetSpec } from '../sampling/target.js';

export const PEAK_SCOPES = ['containers', 'all', 'none'] as const;

/** docs/exporters.md says more of each. */
export interface ExportOptions {
  /** As `monitor` takes them. */
  targets?: TargetSpec | readonly TargetSpec[];
  /** Each of its containers is exported, from its launch or recovery. */
  containerizer?: Containerizer;
  /** How often everything is sampled between scrapes. 1 s by default. */
  interval?: Duration;
  /** What is also sampled at `peakInterval`. By default containers and processes, but not other cgroups. */
  peakScope?: (typeof PEAK_SCOPES)[number];
  /** 100 ms by default. */
  peakInterval?: Duration;
  /** How far back a peak looks. Make it at least the time between scrapes. 1 minute by default. */
  peakWindow?: Duration;
  /** How long something that has ended keeps its final values. 2 minutes by default. */
  gracePeriod?: Duration;
}

/** Closing it stops the sampling and takes the metrics away. */
export interface Registration extends Disposable {
  close(): void;
}

export const registrationOf = (close: () => void): Registration => ({ close, [Symbol.dispose]: close });

export interface ExportSettings {
  readonly targets: readonly TargetSpec[];
  readonly containerizer: Containerizer | undefined;
  readonly intervalMs: number;
  readonly peakScope: (typeof PEAK_SCOPES)[number];
  readonly peakIntervalMs: number;
  readonly peakWindowSeconds: number;
  readonly graceSeconds: number;
}

const NAMES = [
  'targets',
  'containerizer',
  'interval',
  'peakScope',
  'peakInterval',
  'peakWindow',
  'gracePeriod',
];
/** CPU time advances at scheduler ticks, so a rate over less than this says little. */
const SHORTEST_INTERVAL_MS = 10;

function parseSamplingInterval(value: Duration, option: string): number {
  const milliseconds = parseInterval(value, option);
  if (milliseconds >= SHORTEST_INTERVAL_MS) return milliseconds;
  throw invalidArgument(`${option}: "${value}" is too short for a rate of CPU time. Give 10ms or more.`);
}

export function parseExportOptions(options: ExportOptions): ExportSettings {
  checkOptionNames(options, NAMES, 'the options of an exporter');
  const { containerizer, peakScope = 'containers' } = options;
  const targets = [options.targets ?? []].flat();
  for (const target of targets) checkTargetSpec(target);
  if (containerizer !== undefined && typeof containerizer?.status !== 'function')
    throw invalidArgument('containerizer must be a Containerizer.');
  if (targets.length === 0 && !containerizer)
    throw invalidArgument('there is nothing to export: give targets, a containerizer, or both.');
  if (!PEAK_SCOPES.includes(peakScope))
    throw invalidArgument(`peakScope: "${peakScope}" is not one of ${PEAK_SCOPES.join(', ')}.`);
  return {
    targets,
    containerizer,
    intervalMs: parseSamplingInterval(options.interval ?? '1s', 'interval'),
    peakScope,
    peakIntervalMs: parseSamplingInterval(options.peakInterval ?? '100ms', 'peakInterval'),
    peakWindowSeconds: parseInterval(options.peakWindow ?? '60s', 'peakWindow') / 1000,
    graceSeconds: parseDuration(options.gracePeriod ?? '120s', 'gracePeriod') / 1000,
  };
}
