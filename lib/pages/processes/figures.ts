import { printable } from '../../common/text.js';
import { formatBytes, formatSeconds } from '../../metrics/format.js';
import { WRITES } from '../../metrics/method.js';
import type { ProcessRow } from '../../metrics/process-table.js';
import type { ProcessFigure } from '../../processes/programs.js';

export const FIGURES: readonly { field: ProcessFigure; title: string; format(value: number): string }[] = [
  { field: 'cpuSeconds', title: 'CPU', format: formatSeconds },
  { field: 'peakRssBytes', title: 'peak memory', format: formatBytes },
  { field: 'readBytes', title: 'read', format: formatBytes },
  { field: 'writeBytes', title: WRITES.dirtied.label, format: formatBytes },
];

/** Stands for a field that a row lacks. */
export function absenceOf({ unavailable }: Pick<ProcessRow, 'unavailable'>, field: keyof ProcessRow): string {
  const reason = unavailable?.[field];
  return reason ? `unknown: ${printable(reason)}` : 'unknown';
}
