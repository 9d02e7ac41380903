import { spawnSync } from 'node:child_process';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { gunzipSync } from 'node:zlib';
import { expect, test } from 'vitest';
import { prometheusFamilies } from '../../../lib/export/prometheus/families.js';
import { startAgent } from '../../support/agent.js';
import { MiB, needCgroups, scratchDirectory } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { has, need } from '../../support/needs.js';
import { startProcess } from '../../support/node-process.js';
import { useNvml } from '../../support/nvml.js';
import { projectRoot } from '../../support/programs.js';
import { foreignCgroups, parsePage } from '../../support/scrapes.js';

const SCRAPE_CONFIG = join(projectRoot, 'deploy/prometheus.yml');

/** With our own scrape configuration, aimed at this agent alone. Resolves with what runs a query. */
async function startPrometheus(agent) {
  const directory = scratchDirectory();
  const config = readFileSync(SCRAPE_CONFIG, 'utf8').replace(':5051', `:${agent.port}`).replace('15s', '1s');
  writeFileSync(join(directory, 'config.yml'), config);
  const flags = ['--config.file=config.yml', '--storage.tsdb.path=data', '--web.listen-address=127.0.0.1:0'];
  const { output } = startProcess(['prometheus', ...flags], { cwd: directory });
  await eventually(() => /Server is ready/.test(output.stderr));
  const [, address] = await eventually(() => /"Listening on" address=(\S+)/.exec(output.stderr));
  return async (query: string) => {
    const reply = await (
      await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)
    ).json();
    expect(reply.error, query).toBeUndefined();
    return reply.data.result.map(({ value }) => Number(value[1]));
  };
}

test('Prometheus finds half a core in a container held to that, and answers every query of the dashboard', async (context) => {
  need(context, 'program:prometheus');
  needCgroups(context, 'cpu', 'memory');
  const nvml = useNvml('gpu 0 util=70');
  const agent = await startAgent({ args: ['--watch-cgroups', 'none'] });
  const script = 'dd if=/dev/zero of=file bs=4k count=1 oflag=direct; echo $$ > pid; while :; do :; done';
  await agent.launch('half', script, { limits: { cpus: { value: 0.5 }, mem: { value: 64 } } });
  const pid = await eventually(() =>
    Number(spawnSync('cat', [join(agent.workDir, 'sandboxes/half/pid')]).stdout),
  );
  nvml.set(`gpu 0 util=70\nproc 0 pid=${pid} mem=${MiB} sm=30`);
  const query = await startPrometheus(agent);

  const statistics = async () => (await agent.request('/monitor/statistics')).json[0].statistics;
  const first = await statistics();
  const readings: [number, number][] = [];
  await eventually(async () => {
    readings.push([Date.now(), Number.parseInt(readFileSync(`/proc/${pid}/schedstat`, 'utf8'), 10) / 1e6]);
    await new Promise((resolve) => setTimeout(resolve, 90));
    return (await query('count_over_time(container_cpu_usage_seconds_total{name="half"}[1m])'))[0] >= 5;
  }, 60_000);
  const [rate] = await query('rate(container_cpu_usage_seconds_total{name="half"}[4s])');
  const [[from, before], [to, after]] = [
    readings.find(([time]) => time > Date.now() - 3200),
    readings.at(-1),
  ];
  const byItsClock = (after - before) / (to - from);
  const last = await statistics();
  const gained = (field) => last[field] - first[field];
  // On an idle machine its quota runs out in every period, whatever that quota is. A busy one can give it less.
  if (byItsClock > 0.48 || gained('cpus_nr_throttled') >= gained('cpus_nr_periods') - 2) {
    expect(Math.abs(rate - 0.5)).toBeLessThan(0.04);
  } else {
    await context.annotate(
      `the machine gave it only ${byItsClock.toFixed(2)} of a core, so that was expected`,
    );
    expect(Math.abs(rate - byItsClock)).toBeLessThan(0.1);
  }
  expect(await query('up')).toEqual([1]);

  const lacking = [
    ...(has('pressure') ? [] : [/pressure/]),
    ...(has('io-by-device') ? [] : [/container_fs/]),
  ];
  const { panels, templating } = JSON.parse(
    readFileSync(join(projectRoot, 'deploy/grafana-dashboard.json'), 'utf8'),
  );
  const variables = templating.list.flatMap(
    ({ query }) => /^label_values\((.*), \w+\)$/.exec(query)?.[1] ?? [],
  );
  const expressions = [...variables, ...panels.flatMap(({ targets }) => targets.map(({ expr }) => expr))];
  expect(expressions.length).toBeGreaterThan(20);
  for (const expression of expressions) {
    const values = await query(expression.replace(/\$(instance|name)/g, '.+').replace(/\$__\w+/g, '1m'));
    if (!lacking.some((part) => part.test(expression)))
      expect(values.filter(Number.isFinite), expression).not.toEqual([]);
  }
});

test('promtool accepts the scrape configuration, and parses a page with odd names in it', async (context) => {
  need(context, 'program:promtool');
  expect(spawnSync('promtool', ['check', 'config', SCRAPE_CONFIG]).status).toBe(0);
  const cgroups = foreignCgroups(context);
  const odd = 'a "b" \\x2d é}.service';
  cgroups.make(odd);
  useNvml('gpu 0');
  const agent = await startAgent({ args: ['--watch-cgroups', cgroups.directory] });
  await agent.launch('job', 'sleep 600');
  const response = await agent.open('/metrics', { tcp: true, headers: { 'Accept-Encoding': 'gzip' } });
  expect(response.headers['content-type']).toBe('text/plain; version=0.0.4; charset=utf-8');
  const input = gunzipSync(await buffer(response));
  const page = parsePage(input.toString());
  expect(page.value('container_processes', { id: `${cgroups.path}/${odd}` })).toBe(0);
  // Pushgateway refuses timestamps, and Prometheus a series that comes twice.
  expect(new Set(page.series.map(({ key }) => key)).size).toBe(page.text.match(/^[^#]/gm).length);

  // Its advice on style is all about names that are cAdvisor's or dcgm-exporter's, in families with no series too.
  const absent = prometheusFamilies().flatMap(({ name, help, kind }) =>
    page.all(name).length > 0
      ? []
      : `# HELP ${name} ${help}\n# TYPE ${name} ${kind === 'counter' ? kind : 'gauge'}\n${name} 1\n`,
  );
  const { status, stderr } = spawnSync('promtool', ['check', 'metrics'], {
    input: input + absent.join(''),
    encoding: 'utf8',
  });
  expect(status).toBe(3);
  expect(
    stderr.split('\n').filter((line) => !/^(container_memory_failcnt |DCGM_FI_\w+ |$)/.test(line)),
  ).toEqual([]);
});
