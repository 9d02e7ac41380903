import { invalidArgument } from '../common/errors.js';

const MOST_CPUS = 65_536;

/** The sorted CPU numbers of a list such as `0-3,8`. */
export function parseCpuList(text: string): number[] {
  const cpus = new Set<number>();
  for (const range of text.split(',')) {
    const [, first, last = first] = /^\s*(\d+)\s*(?:-\s*(\d+)\s*)?$/.exec(range) ?? [];
    if (!(Number(first) <= Number(last) && Number(last) < MOST_CPUS)) {
      throw invalidArgument(`cpuset: "${text}" is not a list of CPUs. Write it as in 0-3,8.`);
    }
    for (let cpu = Number(first); cpu <= Number(last); cpu++) cpus.add(cpu);
  }
  return [...cpus].sort((left, right) => left - right);
}

export function formatCpuList(sorted: readonly number[]): string {
  const ranges: [number, number][] = [];
  for (const cpu of sorted) {
    const last = ranges.at(-1);
    if (last && last[1] === cpu - 1) last[1] = cpu;
    else ranges.push([cpu, cpu]);
  }
  return ranges.map(([first, last]) => (first === last ? `${first}` : `${first}-${last}`)).join(',');
}
