import { PEAK_SCOPES } from '../../collector/options.js';
import { choice, duration, type OptionTable, text } from '../config/option.js';

/** A path can hold spaces, so only commas divide them. */
const parsePaths = (given: string) =>
  given === 'none' ? [] : given.split(',').flatMap((path) => path.trim() || []);

// biome-ignore format: one option to a line
export const TELEMETRY_OPTIONS = {
  watchCgroups: { value: 'paths', parse: parsePaths, default: '/', description: "export these cgroups and those beneath, besides the agent's containers; or none" },
  sampleInterval: { ...duration({ fromMs: 10 }), default: '1s', description: 'how often everything is sampled, for peaks and the live page' },
  peakScope: { ...choice(PEAK_SCOPES), default: 'containers', description: 'what is also sampled at the peak interval' },
  peakInterval: { ...duration({ fromMs: 10 }), default: '100ms', description: 'how often that is' },
  peakWindow: { ...duration(), default: '1m', description: 'how far back a peak looks: at least the time between scrapes' },
  metricsGracePeriod: { ...duration({ fromMs: 0 }), default: '2m', description: 'how long a container that has ended keeps its final values' },
  otlpEndpoint: { ...text('url'), description: 'push metrics to this OTLP/HTTP receiver (default: $OTEL_EXPORTER_OTLP_ENDPOINT)' },
  otlpInterval: { ...duration({ fromMs: 100 }), description: 'the time between pushes (default: $OTEL_METRIC_EXPORT_INTERVAL, or 1m)' },
} as const satisfies OptionTable;
