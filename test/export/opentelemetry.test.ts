import { DataPointType, MeterProvider, MetricReader } from '@opentelemetry/sdk-metrics';
import { expect, onTestFinished, test } from 'vitest';
import { registerMetrics } from '../../lib/export/opentelemetry/index.js';
import { startActor } from '../support/actor.js';
import { actor, containerizer, firstLine, MiB, needCgroups } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { useNvml, uuidOf } from '../support/nvml.js';

class Reader extends MetricReader {
  async onShutdown() {}
  async onForceFlush() {}
}

function exporter(options) {
  const reader = new Reader();
  const registration = registerMetrics(new MeterProvider({ readers: [reader] }).getMeter('test'), options);
  onTestFinished(registration.close);
  return async () => {
    const { resourceMetrics, errors } = await reader.collect();
    expect(errors).toEqual([]);
    const metrics = resourceMetrics.scopeMetrics.flatMap((scope) => scope.metrics);
    const summary = ({ descriptor, dataPointType, isMonotonic, dataPoints }) => ({
      unit: descriptor.unit,
      instrument: dataPointType === DataPointType.GAUGE ? 'gauge' : isMonotonic ? 'counter' : 'upDownCounter',
      attributes: dataPoints.map(({ attributes }) => attributes),
      total: dataPoints.reduce((sum, { value }) => sum + value, 0),
    });
    return Object.fromEntries(metrics.map((metric) => [metric.descriptor.name, summary(metric)]));
  };
}

const between = (least, most) => expect.toSatisfy((value) => value >= least && value <= most);

test("the SDK's reader receives a container's values, by the conventions", async (context) => {
  needCgroups(context, 'cpuacct', 'memory');
  const owner = containerizer();
  const collect = exporter({ containerizer: owner });
  const config = { command: actor('hold 32 burn 100 say stay'), limits: { memory: '128MiB' }, stdio: 'pipe' };
  await firstLine((await owner.launch('web', config)).stdout);
  const { cpu } = await owner.usage('web');
  const metrics = await collect();
  const web = { 'container.id': 'web', 'container.name': 'web', 'container.runtime.name': 'isometer' };
  expect(metrics['container.cpu.time']).toMatchObject({
    unit: 's',
    instrument: 'counter',
    attributes: [
      { ...web, 'cpu.mode': 'user' },
      { ...web, 'cpu.mode': 'system' },
    ],
    total: between(0.09, cpu.userSeconds + cpu.systemSeconds + 0.02),
  });
  expect(metrics['container.memory.usage']).toMatchObject({
    unit: 'By',
    instrument: 'upDownCounter',
    total: between(32 * MiB, 40 * MiB),
  });
  expect(metrics['container.memory.available'].total).toBe(
    128 * MiB - metrics['container.memory.working_set'].total,
  );
  expect(metrics['container.uptime']).toMatchObject({ instrument: 'gauge', total: between(0.09, 120) });
  expect(Object.keys(metrics).filter((name) => name.startsWith('process.'))).toEqual([]);
});

test('a pid has the conventions of a process, and a GPU those of hardware', async () => {
  useNvml(`gpu 0 util=70 power=50000 energy=2500 temp=40 total=${1024 * MiB} reserved=0 used=${64 * MiB}`);
  const worker = startActor('hold 16 burn 100 thread [ stay ] say stay');
  const collect = exporter({ targets: [{ pid: await worker.said() }, { gpu: 0 }] });
  const metrics = await eventually(async () => {
    const all = await collect();
    return all['hw.power'] && all;
  });
  expect(metrics['process.cpu.time'].total).toEqual(between(0.1, 0.5));
  expect(metrics['process.memory.usage']).toMatchObject({
    total: between(15 * MiB, 22 * MiB),
    attributes: [{ 'process.pid': worker.pid }],
  });
  expect(metrics['process.thread.count']).toMatchObject({ unit: '{thread}', total: 2 });
  expect(metrics['hw.gpu.utilization']).toMatchObject({
    unit: '1',
    total: 0.7,
    attributes: [{ 'hw.id': uuidOf(0) }],
  });
  expect(metrics['hw.gpu.memory.usage']).toMatchObject({ instrument: 'upDownCounter', total: 64 * MiB });
  expect(metrics['hw.power']).toMatchObject({ unit: 'W', total: 50, attributes: [{ 'hw.type': 'gpu' }] });
  expect(metrics['hw.energy']).toMatchObject({ unit: 'J', instrument: 'counter', total: 2.5 });
  expect(metrics['container.cpu.time']).toBeUndefined();
});
