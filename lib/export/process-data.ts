import { deflateSync } from 'node:zlib';
import type { ProcessTable } from '../metrics/process-table.js';
import { type ProcessData, toColumns } from './process-columns.js';

/** What a page's `mountProcesses` takes. */
export function packProcesses(table: ProcessTable): ProcessData {
  const { rows: _rows, spans: _spans, ...facts } = table;
  return {
    ...facts,
    columns: deflateSync(JSON.stringify(toColumns(table)), { level: 4 }).toString('base64'),
  };
}
