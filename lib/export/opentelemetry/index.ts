import type { BatchObservableResult, Meter, Observable } from '@opentelemetry/api';
import { Collector } from '../../collector/collector.js';
import {
  type ExportOptions,
  parseExportOptions,
  type Registration,
  registrationOf,
} from '../../collector/options.js';
import { invalidArgument } from '../../common/errors.js';
import { type Family, presentLabels } from '../families.js';
import { openTelemetryFamilies } from './families.js';

export type { ExportOptions, Registration };

function instrumentFor(meter: Meter, { name, help: description, unit, kind }: Family): Observable {
  if (kind === 'counter') return meter.createObservableCounter(name, { description, unit });
  if (kind === 'amount') return meter.createObservableUpDownCounter(name, { description, unit });
  return meter.createObservableGauge(name, { description, unit });
}

/**
 * Adds observable instruments to a meter, named by the semantic conventions. They are read whenever it collects.
 * Throws NO_SUCH_PROCESS, NO_SUCH_CGROUP or INVALID_ARGUMENT.
 */
export function registerMetrics(meter: Meter, options: ExportOptions): Registration {
  if (typeof meter?.addBatchObservableCallback !== 'function')
    throw invalidArgument(
      "the first argument must be an OpenTelemetry Meter, as from metrics.getMeter('isometer').",
    );
  const collector = new Collector(parseExportOptions(options));
  const instruments = new Map(
    openTelemetryFamilies().map((family) => [family, instrumentFor(meter, family)]),
  );
  const observe = async (result: BatchObservableResult) => {
    const snapshot = await collector.collect();
    for (const [family, instrument] of instruments) {
      family.collect(snapshot, (owner, detail, value) => {
        if (Number.isFinite(value)) result.observe(instrument, value, presentLabels(owner, detail));
      });
    }
  };
  meter.addBatchObservableCallback(observe, [...instruments.values()]);
  return registrationOf(() => {
    meter.removeBatchObservableCallback(observe, [...instruments.values()]);
    collector.close();
  });
}
