import type { CpuFigures } from './host-model.js';

const LEVELS = '▁▂▃▄▅▆▇█';
/** A CPU's number, a bar of at least 8 cells, a percentage and a gap. */
const NARROWEST_BAR = 20;
const WIDEST_BAR = 50;
const CELLS_IN_GROUP = 8;

const busyOf = ({ user, system }: CpuFigures) => user + system;

function chunked<Item>(items: readonly Item[], size: number): Item[][] {
  return Array.from({ length: Math.ceil(items.length / size) }, (_, at) =>
    items.slice(at * size, (at + 1) * size),
  );
}

function barOf(cpu: CpuFigures, digits: number, width: number): string {
  const cells = width - digits - '[ 100%]  '.length;
  const [user, busy] = [cpu.user, busyOf(cpu)].map((share) => Math.round(share * cells) || 0) as [
    number,
    number,
  ];
  const bar = ('█'.repeat(user) + '▒'.repeat(busy - user)).padEnd(cells);
  const percent = Number.isNaN(busyOf(cpu)) ? '-' : `${Math.round(100 * busyOf(cpu))}%`;
  return `${String(cpu.number).padStart(digits)}[${bar}${percent.padStart(5)}]  `;
}

/** A cell that stands for several CPUs shows the busiest, so that one saturated CPU is never averaged away. */
function cellOf(cpus: readonly CpuFigures[]): string {
  const busy = Math.max(...cpus.map(busyOf));
  if (Number.isNaN(busy)) return '-';
  return busy < 0.02 ? '.' : (LEVELS[Math.min(Math.ceil(busy * LEVELS.length), LEVELS.length) - 1] as string);
}

/** At most `height` lines: a bar for each CPU if they fit, or else a cell. Each line starts with a CPU's number. */
export function cpuMeters(cpus: readonly CpuFigures[], width: number, height: number): string[] {
  if (cpus.length === 0 || height < 1 || width < NARROWEST_BAR) return [];
  const digits = String(cpus.at(-1)?.number).length;
  const lines = Math.ceil(cpus.length / Math.floor(width / NARROWEST_BAR));
  if (lines <= height) {
    const across = Math.ceil(cpus.length / lines);
    const barWidth = Math.min(Math.floor(width / across), WIDEST_BAR);
    return chunked(cpus, across).map((line) => line.map((cpu) => barOf(cpu, digits, barWidth)).join(''));
  }
  const across = CELLS_IN_GROUP * Math.floor((width - digits) / (CELLS_IN_GROUP + 1));
  const cells = chunked(cpus, Math.ceil(cpus.length / (across * height)));
  return chunked(cells, across).map((line) => {
    const groups = chunked(line.map(cellOf), CELLS_IN_GROUP).map((group) => group.join(''));
    return `${String(line[0]?.[0]?.number).padStart(digits)} ${groups.join(' ')}`;
  });
}
