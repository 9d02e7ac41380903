import { invalidArgument } from '../../common/errors.js';
import { RecordingPage } from '../../export/recording-page.js';
import { csvExport, jsonLinesExport } from '../../export/rows.js';
import { traceExport } from '../../export/trace.js';
import { parseDuration } from '../../metrics/units.js';
import type { EntrySink } from '../../recording/entries.js';
import { RecordingReader } from '../../recording/reader.js';
import { type ReportSelection, select } from '../../recording/select.js';
import { Summarizer } from '../../recording/summary.js';
import { openOutput, prepareOutput, writeError } from '../output.js';
import { checkDestinations } from './destinations.js';
import { formatReport } from './summary.js';

export interface ReportFlags {
  html?: string;
  trace?: string;
  csv?: string;
  jsonl?: string;
  json?: string;
  from?: string;
  to?: string;
  target?: string[];
  top: string;
  quiet?: boolean;
}

const STREAMED = { trace: traceExport, csv: csvExport, jsonl: jsonLinesExport };

function selectionOf({ from, to, target = [] }: ReportFlags): ReportSelection {
  const fromSeconds = from === undefined ? -Infinity : parseDuration(from, '--from') / 1000;
  const toSeconds = to === undefined ? Infinity : parseDuration(to, '--to') / 1000;
  if (fromSeconds >= toSeconds) throw invalidArgument('--from must be earlier than --to.');
  return { fromSeconds, toSeconds, targets: target };
}

function streamedExports({ header }: RecordingReader, flags: ReportFlags): EntrySink[] {
  return Object.entries(STREAMED).flatMap(([name, create]) => {
    const path = flags[name as keyof typeof STREAMED];
    if (path === undefined) return [];
    const output = openOutput(`--${name}`, path);
    const { add, finish } = create(header, output.write);
    return {
      add,
      finish: () => {
        finish();
        output.close();
      },
    };
  });
}

export function reportCommand(file: string, flags: ReportFlags): void {
  const { html, trace, csv, jsonl, json } = flags;
  const selection = selectionOf(flags);
  if (!/^\d+$/.test(flags.top)) throw invalidArgument(`--top: "${flags.top}" is not a count.`);
  const outputs = { '--html': html, '--trace': trace, '--csv': csv, '--jsonl': jsonl, '--json': json };
  checkDestinations(outputs);

  const reader = new RecordingReader(file);
  const page = html === undefined ? undefined : new RecordingPage(reader.header);
  const summarizer = new Summarizer(reader.header, page?.open);
  const sinks = [summarizer, ...streamedExports(reader, flags)];
  for (const entry of select(reader.entries(), selection, reader.header))
    for (const sink of sinks) sink.add(entry);
  for (const sink of sinks) sink.finish();
  reader.close();

  const summary = summarizer.summary(reader.warning ? [reader.warning] : []);
  const isChosen = flags.from ?? flags.to ?? flags.target;
  if (page && html) prepareOutput('--html', html)(page.render(summary));
  if (json) prepareOutput('--json', json)(`${JSON.stringify(summary, null, 2)}\n`);
  if (!flags.quiet && !Object.values(outputs).includes('-'))
    prepareOutput('the summary', '-')(formatReport(summary, Number(flags.top)));
  if (isChosen && summary.readings === 0)
    writeError('isometer: no reading matches --from, --to and --target.\n');
  for (const warning of summary.warnings) writeError(`isometer: ${warning}\n`);
}
