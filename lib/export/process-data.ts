import { deflateSync } from 'node:zlib';
import type { ProcessTable } from '../metrics/process-table.js';
import type { Summary } from '../recording/summary.js';
import { type ProcessData, toColumns } from './process-columns.js';

/** What a page's `mountProcesses` takes. */
export function packProcesses(table: ProcessTable): ProcessData {
  const { rows: _rows, spans: _spans, ...facts } = table;
  return {
    ...facts,
    columns: deflateSync(JSON.stringify(toColumns(table)), { level: 4 }).toString('base64'),
  };
}

/** The time of a page. Processes can run before the first reading and after the last. */
export function rangeWithProcesses({ fromSeconds = 0, toSeconds = 0, processes }: Summary) {
  if (!processes) return { fromSeconds, toSeconds };
  const lastSeconds = processes.spans.reduce((last, span) => Math.max(last, span.toSeconds), toSeconds);
  return { fromSeconds: Math.min(fromSeconds, processes.fromSeconds), toSeconds: lastSeconds };
}
