import { mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { join, posix } from 'node:path';
import { onTestFinished } from 'vitest';
import { currentLayout } from '../../lib/cgroup/layout.js';
import { eventually } from './machine.js';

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
  const layout = currentLayout();
  const v2 = layout.find(({ version }) => version === 2);
  const v1 = layout.find(({ controllers }) => controllers.includes(controller));
  const hierarchy = controller === 'cpuacct' ? (v2 ?? v1) : (v1 ?? v2);
  if (!hierarchy) context.skip('no cgroup hierarchy is mounted');
  const directory = join(hierarchy.own, `isometer-test-${process.pid}`);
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
  try {
    make('.');
    if (hierarchy === v2 && controller !== 'cpuacct') write('.', 'cgroup.subtree_control', `+${controller}`);
  } catch (error) {
    context.skip(`cannot create a cgroup with ${controller}: ${error.code}`);
  }
  const path = posix.join(hierarchy.root, posix.relative(hierarchy.mount, directory));
  return { directory, path, version: hierarchy.version, make, remove, write };
}
