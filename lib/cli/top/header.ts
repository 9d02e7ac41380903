import { hostname } from 'node:os';
import { machineCpus } from '../../common/machine-cpus.js';
import { shortBytes } from './columns.js';
import { cpuMeters } from './cpu-meters.js';
import type { Line, ScreenSize } from './fit.js';
import type { HostFigures } from './host-model.js';

/** The most that the summary takes without the host's name. Going by this, it does not wrap as its figures change. */
const SUMMARY_CELLS = 96;
/** What the table and the lines around it keep for themselves. */
const RESERVED_LINES = 8;

function summaryOf(host: HostFigures, mayWrap: boolean, width: number): string[] {
  const show = (value: number, format: (value: number) => string) =>
    Number.isNaN(value) ? '-' : format(value);
  const most = Number.isFinite(machineCpus()) ? ` of ${100 * machineCpus()}%` : '';
  const cpu = `CPU ${show(host.cpuPercent, (percent) => `${percent.toFixed(0)}%`)}${most}`;
  const [used, total, cache] = [host.usedBytes, host.totalBytes, host.cacheBytes].map((bytes) =>
    show(bytes, shortBytes),
  );
  const load = host.loads.map((value) => show(value, () => value.toFixed(2))).join(' ') || '-';
  const parts = [
    `isometer top  ${hostname()}  ${cpu}`,
    `memory ${used} of ${total}  cache ${cache}  load ${load}`,
  ];
  return mayWrap && width < SUMMARY_CELLS + hostname().length ? parts : [parts.join('  ')];
}

function gpusThatFit(gpus: readonly string[], room: number): readonly string[] {
  if (room <= 0) return [];
  if (gpus.length <= room) return gpus;
  return [...gpus.slice(0, room - 1), `${gpus.length - room + 1} GPUs do not fit in this window`];
}

/** The lines about the whole machine. */
export function headerOf(host: HostFigures, gpus: readonly string[], { width, height }: ScreenSize): Line[] {
  const spare = height - RESERVED_LINES;
  const gpuLines = gpusThatFit(gpus, spare >> 1);
  const room = spare - gpuLines.length;
  return [
    ...summaryOf(host, room >= 4, width).map((text): Line => ({ text, style: 'title' })),
    ...[...cpuMeters(host.cpus, width, room >> 2), ...gpuLines].map((text) => ({ text })),
  ];
}
