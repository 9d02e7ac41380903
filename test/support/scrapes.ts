import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { onTestFinished } from 'vitest';
import { eventually } from './machine.js';
import { need } from './needs.js';
import { ownCgroupFor } from './own-cgroups.js';

const unescapeLabel = (text: string) => text.replace(/\\(.)/g, (_, mark) => (mark === 'n' ? '\n' : mark));

/** A page of Prometheus's text format. */
export function parsePage(text: string) {
  const types = Object.fromEntries(
    [...text.matchAll(/^# TYPE (\S+) (\S+)$/gm)].map((match) => match.slice(1)),
  );
  const series = [...text.matchAll(/^(([a-zA-Z_]\w*)(?:\{(.*)\})?) (\S+)$/gm)].map(
    ([, key, name, labels = '', value]) => ({
      key,
      name,
      labels: Object.fromEntries(
        [...labels.matchAll(/(\w+)="((?:[^"\\]|\\.)*)"/g)].map(([, label, text]) => [
          label,
          unescapeLabel(text),
        ]),
      ),
      value: Number(value),
      type: types[name],
    }),
  );
  const all = (name: string | undefined, labels = {}) =>
    series.filter(
      (one) =>
        (name ?? one.name) === one.name &&
        Object.entries(labels).every(([label, value]) => one.labels[label] === value),
    );
  /** Undefined if there is no such series. */
  const value = (name: string, labels = {}) => {
    const found = all(name, labels);
    if (found.length > 1) throw new Error(`several series match: ${found.map(({ key }) => key)}`);
    return found[0]?.value;
  };
  return { text, series, all, value };
}

/** Someone else's cgroups: a new one beneath our own, in the hierarchy that serves `controller`. */
export function foreignCgroups(context, controller = 'cpuacct') {
  const own = ownCgroupFor(controller);
  need(context, `v${own?.version ?? 2}:${controller}`);
  const directory = join(own.path, `isometer-test-${process.pid}`);
  const made = new Set<string>();
  const make = (name: string) => {
    mkdirSync(join(directory, name));
    made.add(name);
  };
  const write = (name: string, file: string, value) => writeFileSync(join(directory, name, file), `${value}`);
  const remove = async (name: string) => {
    await eventually(() => readFileSync(join(directory, name, 'cgroup.procs'), 'utf8') === '');
    rmdirSync(join(directory, name));
    made.delete(name);
  };
  onTestFinished(async () => {
    for (const name of [...made].reverse()) await remove(name);
  });
  make('.');
  if (own.version === 2 && controller !== 'cpuacct') write('.', 'cgroup.subtree_control', `+${controller}`);
  const path = join(own.name, basename(directory));
  return { directory, path, version: own.version, make, remove, write };
}
