import type { Metric, Registry, RegistryContentType } from 'prom-client';
import { Collector } from '../../collector/collector.js';
import {
  type ExportOptions,
  parseExportOptions,
  type Registration,
  registrationOf,
} from '../../collector/options.js';
import { invalidArgument } from '../../common/errors.js';
import { type Family, presentLabels } from '../families.js';
import { prometheusFamilies } from './families.js';

export type { ExportOptions, Registration };

/** What a registry needs of a metric. prom-client's own classes would keep a second copy of every series. */
class RegisteredFamily {
  /** A registry that speaks OpenMetrics takes `_total` off it. */
  name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge';
  readonly aggregator = 'first';
  readonly #family: Family;
  readonly #collector: Collector;

  constructor(family: Family, collector: Collector) {
    this.name = family.name;
    this.help = family.help;
    this.type = family.kind === 'counter' ? 'counter' : 'gauge';
    this.#family = family;
    this.#collector = collector;
  }

  async get() {
    const values: { labels: object; value: number }[] = [];
    this.#family.collect(await this.#collector.collect(), (owner, detail, value) => {
      if (Number.isFinite(value)) values.push({ labels: presentLabels(owner, detail), value });
    });
    const { name, help, type, aggregator } = this;
    return { name, help, type, aggregator, values };
  }

  /** The kernel's counters cannot be reset. */
  reset(): void {}
}

/**
 * Adds cAdvisor's and dcgm-exporter's metrics to a prom-client registry. They are read whenever it is.
 * Throws NO_SUCH_PROCESS, NO_SUCH_CGROUP or INVALID_ARGUMENT.
 */
export function registerMetrics(
  registry: Registry<RegistryContentType>,
  options: ExportOptions,
): Registration {
  if (typeof registry?.registerMetric !== 'function')
    throw invalidArgument(
      "the first argument must be a prom-client Registry, such as prom-client's `register`.",
    );
  const settings = parseExportOptions(options);
  const families = prometheusFamilies();
  const taken = families.find(({ name }) => registry.getSingleMetric(name));
  if (taken) {
    throw invalidArgument(
      `the registry has ${taken.name} already. Give every target to one call of registerMetrics, or close the first.`,
    );
  }
  const collector = new Collector(settings);
  const metrics = new Map(
    families.map((family) => [family.name, new RegisteredFamily(family, collector) as unknown as Metric]),
  );
  for (const metric of metrics.values()) registry.registerMetric(metric);
  return registrationOf(() => {
    for (const [name, metric] of metrics)
      if (registry.getSingleMetric(name) === metric) registry.removeSingleMetric(name);
    collector.close();
  });
}
