import { hostname } from 'node:os';
import { Collector } from '../../collector/collector.js';
import { Ledger } from '../../collector/ledger.js';
import { parseExportOptions } from '../../collector/options.js';
import { codeOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import { renderPage } from '../../export/page.js';
import { locateCgroup } from '../../sampling/cgroup-location.js';
import type { TargetSpec } from '../../sampling/target.js';
import { type AgentContext, defineFeature } from '../feature.js';
import { send } from '../http/exchange.js';
import { MetricsRoute } from './metrics-route.js';
import { TELEMETRY_OPTIONS } from './options.js';
import { OtlpPusher } from './otlp-pusher.js';
import { readOtlpSettings } from './otlp-settings.js';
import { SampleStream } from './sample-stream.js';

/** The last save holds nothing that was served, so stopping does not wait long for it. */
const LAST_SAVE_MS = 500;

/** The host stands for the root cgroup, and is there even where no cgroup is. */
function targetsOf(paths: readonly string[]): TargetSpec[] {
  const cgroups = paths.flatMap((path): TargetSpec[] => {
    try {
      return [...(locateCgroup(path).path === '/' ? [] : [{ cgroup: path }]), { cgroupsUnder: path }];
    } catch (error) {
      if (path === '/' && codeOf(error) === 'NO_SUCH_CGROUP') return [];
      throw error;
    }
  });
  return [{ host: true }, ...cgroups];
}

async function terminationsFound({ containerizer, recovery }: AgentContext) {
  const outcomes = await Promise.all(recovery.ended.map((id) => containerizer.peek(id).catch(ignore)));
  return outcomes.flatMap((outcome) => outcome?.termination ?? []);
}

/** /metrics, the live page and its stream, and OTLP. docs/exporters.md is its manual. */
export const telemetry = defineFeature({
  name: 'telemetry',
  options: TELEMETRY_OPTIONS,
  async start(context, options) {
    const { config, containerizer, log } = context;
    const otlp = readOtlpSettings(options, process.env, log);
    const settings = parseExportOptions({
      targets: targetsOf(options.watchCgroups),
      containerizer,
      interval: options.sampleInterval,
      peakScope: options.peakScope,
      peakInterval: options.peakInterval,
      peakWindow: options.peakWindow,
      gracePeriod: options.metricsGracePeriod,
    });
    const ledger = new Ledger(`${config.workDir}/metrics.json`, (error) =>
      log.warn('cannot keep counters', { error }),
    );
    const collector = new Collector(settings, { ledger, terminations: await terminationsFound(context) });
    const pusher = otlp && new OtlpPusher(collector, otlp, log);
    const metrics = new MetricsRoute(collector, pusher?.families ?? [], log);
    const stream = new SampleStream(collector, context);
    const page = () =>
      renderPage({ name: 'live', title: `${hostname()} · isometer`, data: null, isServed: true });
    return {
      routes: [
        { method: 'GET', path: '/metrics', access: 'read', handle: (exchange) => metrics.serve(exchange) },
        {
          method: 'GET',
          path: '/samples',
          access: 'read',
          stream: true,
          handle: (exchange) => stream.serve(exchange),
        },
        {
          method: 'GET',
          path: '/',
          access: 'read',
          handle: ({ response }) =>
            send(response, 200, page(), { 'Content-Type': 'text/html; charset=utf-8' }),
        },
      ],
      async close() {
        stream.close();
        await pusher?.close();
        collector.close();
        await ledger.settled(LAST_SAVE_MS);
      },
    };
  },
});
