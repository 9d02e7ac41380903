import { invalidArgument } from '../../common/errors.js';
import { isPrivateFile } from '../../common/private-file.js';
import { printable } from '../../common/text.js';
import { formatWallTime } from '../../export/quantity.js';
import { RecordingPage } from '../../export/recording-page.js';
import { csvExport, jsonLinesExport } from '../../export/rows.js';
import { traceExport } from '../../export/trace.js';
import type { ProcessRow } from '../../metrics/process-table.js';
import { describeReason } from '../../metrics/reasons.js';
import { dearestSteps } from '../../processes/programs.js';
import type { Entry, EntrySink } from '../../recording/entries.js';
import { RecordingReader } from '../../recording/reader.js';
import { select } from '../../recording/select.js';
import { Summarizer, type Summary } from '../../recording/summary.js';
import { type OutputAccess, openOutput, prepareOutput, writeError } from '../output.js';
import { checkDestinations } from './destinations.js';
import { rangeOf } from './moments.js';
import { formatReport } from './summary.js';

export interface ReportFlags {
  html?: string;
  trace?: string;
  csv?: string;
  jsonl?: string;
  json?: string;
  processes?: string;
  from?: string;
  to?: string;
  target?: string[];
  top: string;
  arguments: boolean;
  quiet?: boolean;
}

/** Closes the output after the sink's last text. */
function streamed(
  flag: string,
  path: string | undefined,
  access: OutputAccess,
  create: (write: (text: string) => void) => EntrySink,
): EntrySink[] {
  if (path === undefined) return [];
  const output = openOutput(flag, path, access);
  const { add, finish } = create(output.write);
  const close = () => {
    finish();
    output.close();
  };
  return [{ add, finish: close }];
}

function withoutArguments(entry: Entry): Entry {
  if (entry.type !== 'process') return entry;
  const { argv: _, argvTruncated: __, unavailable, ...rest } = entry;
  return { ...rest, unavailable: { ...unavailable, argv: describeReason({ kind: 'arguments-left-out' }) } };
}

/** A row to a line, since all of them may not fit in one string. */
function writeRows(path: string, rows: readonly ProcessRow[], access: OutputAccess): void {
  const output = openOutput('--processes', path, access);
  output.write('[');
  for (const [index, row] of rows.entries()) output.write(`${index > 0 ? ',' : ''}\n${JSON.stringify(row)}`);
  output.write('\n]\n');
  output.close();
}

/** The rows of the busiest processes stand for the table, which can be far larger than the rest. */
function toJson({ processes, ...summary }: Summary, top: number): string {
  const { rows = [], spans: _, ...facts } = processes ?? {};
  const brief = processes && { ...facts, count: rows.length, busiest: dearestSteps(rows, top) };
  return `${JSON.stringify({ ...summary, processes: brief }, null, 2)}\n`;
}

function describeNoMatch({ header, extent }: RecordingReader): string {
  const [from, to] = [extent.fromSeconds, extent.toSeconds].map(
    (seconds) => Number.isFinite(seconds) && formatWallTime(header.startedAt, seconds),
  );
  const span = from ? ` The readings are from ${from} to ${to}.` : '';
  return `isometer: no reading matches --from, --to and --target.${span}\n`;
}

export function reportCommand(file: string, flags: ReportFlags): void {
  const { html, trace, csv, jsonl, json, processes, target: targets = [] } = flags;
  if (!/^\d+$/.test(flags.top)) throw invalidArgument(`--top: "${flags.top}" is not a count.`);
  const top = Number(flags.top);
  const outputs = {
    '--html': html,
    '--trace': trace,
    '--csv': csv,
    '--jsonl': jsonl,
    '--json': json,
    '--processes': processes,
  };
  checkDestinations(outputs);

  const reader = new RecordingReader(file);
  const { header } = reader;
  if (processes !== undefined && !header.processTable)
    throw invalidArgument(
      `--processes: ${file} holds no processes. Make a recording with isometer record --processes, or isometer run --record.`,
    );
  const selection = { ...rangeOf(flags.from, flags.to, reader), targets };
  // Readings, which are all that CSV and JSON lines hold, have no command lines.
  const table = flags.arguments ? header.processTable : undefined;
  const access = { isPrivate: table && (table.isPrivate || isPrivateFile(file)) };
  const page = html === undefined ? undefined : new RecordingPage(header);
  const summarizer = new Summarizer(header, page?.open, selection);
  const sinks = [
    ...streamed('--trace', trace, access, (write) => traceExport(header, write, () => summary.processes)),
    ...streamed('--csv', csv, {}, (write) => csvExport(header, write)),
    ...streamed('--jsonl', jsonl, {}, (write) => jsonLinesExport(header, write)),
  ];
  for (const selected of select(reader.entries(), selection, header)) {
    const entry = flags.arguments ? selected : withoutArguments(selected);
    summarizer.add(entry);
    for (const sink of sinks) sink.add(entry);
  }
  reader.close();
  summarizer.finish();
  const summary = summarizer.summary(reader.warning ? [reader.warning] : []);
  for (const sink of sinks) sink.finish();

  if (page && html) prepareOutput('--html', html)(page.render(summary), access);
  if (json) prepareOutput('--json', json)(toJson(summary, top), access);
  if (processes) writeRows(processes, summary.processes?.rows ?? [], access);
  if (!flags.quiet && !Object.values(outputs).includes('-'))
    prepareOutput('the summary', '-')(formatReport(summary, top));
  const isChosen = flags.from ?? flags.to ?? flags.target;
  if (isChosen && summary.readings === 0 && !summary.processes?.rows.length)
    writeError(describeNoMatch(reader));
  for (const warning of summary.warnings) writeError(`isometer: ${printable(warning)}\n`);
}
