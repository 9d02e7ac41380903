import { codeOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import { escapeForTerminal, printable } from '../../common/text.js';
import type { DeviceState } from '../../gpu/device-reader.js';
import { splitFigures } from '../../gpu/figure.js';
import { writeKindOf } from '../../metrics/method.js';
import { describeReason } from '../../metrics/reasons.js';
import { writeError } from '../output.js';
import { cellOf, columnsOf, type Fitter, headingOf, type TopColumn } from './columns.js';
import { type Labelling, rounded, whyAbsent } from './entry.js';
import { describeGpu } from './gpu-model.js';
import type { TopModels } from './machine.js';
import { type Ordering, rowsAt, type TopPlace, type TopRow } from './rows.js';

const SCHEMA_VERSION = 1;

/** `wide` is the plain table with users and command lines. */
export type TopFormat = 'plain' | 'wide' | 'json';

const jsonLine = (fields: object) => `${JSON.stringify(fields)}\n`;

function toPlain(
  rows: readonly TopRow[],
  columns: readonly TopColumn[],
  now: Date,
  labelling: Labelling,
  fit: Fitter | undefined,
): string {
  const time = now.toTimeString().slice(0, 8);
  const lines = rows.map(({ entry, figures, branches }) => {
    const name = printable(entry.path ?? ' '.repeat(branches.length) + entry.label(labelling));
    return `${time} ${columns.map((column) => cellOf(column, figures, entry, fit)).join(' ')}  ${name}\n`;
  });
  const headings = columns.map((column) => headingOf(column, column.plainTitle ?? column.title));
  return `TIME     ${headings.join(' ')}  ${labelling.showsArguments ? 'COMMAND' : 'NAME'}\n${lines.join('')}`;
}

function toJsonLines(rows: readonly TopRow[], columns: readonly TopColumn[], now: Date): string {
  const lines = rows.map(({ entry, figures }) => {
    const { name, path, identity } = entry;
    const fields: Record<string, unknown> = Object.assign(
      { schemaVersion: SCHEMA_VERSION, timestamp: now.getTime(), name },
      identity.fields,
    );
    const { unavailable } = identity;
    for (const { field = '', value: read } of columns) {
      if (field in fields) continue;
      const value = read(figures, entry);
      if (Number.isFinite(value)) fields[field] = rounded(value);
      else if (Number.isNaN(value))
        unavailable[field] = whyAbsent(field, figures, entry) ?? 'it has not been watched for long enough';
    }
    if ('writeBytesPerSecond' in fields)
      fields.writeBytesCounts = writeKindOf(path === undefined ? 'process' : 'cgroup');
    fields.unavailable = unavailable;
    return jsonLine(fields);
  });
  return lines.join('');
}

const toPlainGpu = (state: DeviceState, now: Date) =>
  `${now.toTimeString().slice(0, 8)} ${printable(describeGpu(state))}\n`;

function toJsonGpu(state: DeviceState, now: Date): string {
  const unavailable: Record<string, string> =
    'failure' in state ? { gpuDevice: describeReason(state.failure) } : {};
  const gpuDevice = 'failure' in state ? undefined : splitFigures(state.levels, 'gpuDevice', unavailable);
  const fields = { timestamp: now.getTime(), name: `GPU ${state.index}`, uuid: state.gpu?.uuid };
  return jsonLine({ schemaVersion: SCHEMA_VERSION, ...fields, gpuDevice, unavailable });
}

/** False if the reader has gone. */
function write(text: string): Promise<boolean> {
  return new Promise((resolve, reject) => {
    process.stdout.write(escapeForTerminal(text), (error) =>
      error && codeOf(error) !== 'EPIPE' ? reject(error) : resolve(!error),
    );
  });
}

function hasEnded({ subject, cgroup, process }: TopPlace, machine: TopModels): boolean {
  if (process) return machine.processes.find(process.pid ?? 0) !== process;
  return (subject === 'cgroups' || cgroup !== undefined) && !machine.cgroups.find(cgroup ?? '/');
}

/** Prints every row after each interval, until the count is reached, the reader goes or the subject ends. */
export async function printRows(
  machine: TopModels,
  place: TopPlace,
  ordering: Ordering,
  iterations: number,
  format: TopFormat,
): Promise<void> {
  const asJson = format === 'json';
  const isWide = format === 'wide' && place.subject === 'processes';
  const columns = columnsOf(place.subject).filter(({ field, text }) => field || (text && isWide));
  const labelling = { isFlat: ordering.isFlat, showsArguments: isWide && ordering.showsArguments };
  const fit = isWide ? (await import('./fit.js')).fit : undefined;
  process.stdout.on('error', ignore);
  await machine.prepare(place, ordering);
  const warned = new Set<string | undefined>([undefined]);
  let intervals = 0;
  for await (const { endsInterval } of machine.updates()) {
    if (!endsInterval) continue;
    if (hasEnded(place, machine)) return;
    const { warning } = machine.processes;
    if (!warned.has(warning)) writeError(`isometer: ${warning}\n`);
    warned.add(warning);
    const now = machine.processesReadAt ?? new Date();
    await machine.prepare(place, ordering);
    const rows = rowsAt(place, ordering, machine);
    const text = asJson ? toJsonLines(rows, columns, now) : toPlain(rows, columns, now, labelling, fit);
    const gpus = machine.gpus.devices.map((state) => (asJson ? toJsonGpu : toPlainGpu)(state, now));
    if (!(await write(text + gpus.join(''))) || ++intervals >= iterations) return;
  }
}
