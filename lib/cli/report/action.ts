import { invalidArgument } from '../../common/errors.js';
import { printable } from '../../common/text.js';
import { formatWallTime } from '../../export/quantity.js';
import { RecordingPage } from '../../export/recording-page.js';
import { csvExport, jsonLinesExport } from '../../export/rows.js';
import { traceExport } from '../../export/trace.js';
import type { ProcessRow } from '../../metrics/process-table.js';
import { describeReason } from '../../metrics/reasons.js';
import { dearestSteps } from '../../processes/programs.js';
import { briefOf } from '../../profile/brief.js';
import type { Overlay } from '../../profile/overlay.js';
import type { Entry, EntrySink } from '../../recording/entries.js';
import type { CollectedProfile } from '../../recording/profile-collector.js';
import { RecordingReader } from '../../recording/reader.js';
import { select } from '../../recording/select.js';
import { Summarizer, type Summary } from '../../recording/summary.js';
import { type OutputAccess, openOutput, prepareOutput, writeError } from '../output.js';
import { summaryWidth } from '../process-summary.js';
import { checkDestinations, refuseTerminal } from './destinations.js';
import type { ProfileComparison } from './diff.js';
import { rangeOf } from './moments.js';
import { isPrivateRecording, profileMethodOf } from './source.js';
import { formatReport } from './summary.js';

export interface ReportFlags {
  html?: string;
  trace?: string;
  csv?: string;
  jsonl?: string;
  json?: string;
  processes?: string;
  folded?: string;
  pprof?: string;
  diff?: string;
  spikes?: boolean;
  overlay?: string[];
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

function briefOfStacks(stacks: CollectedProfile, top: number) {
  const { method, fromSeconds, toSeconds, lost, coverage } = stacks;
  return { method, fromSeconds, toSeconds, lost, coverage, ...briefOf(stacks, top) };
}

/** The busiest processes and functions stand for the table and the samples, which can be far larger than the rest. */
function toJson({ processes, stacks, ...summary }: Summary, top: number, extras: object): string {
  const { rows = [], spans: _, ...facts } = processes ?? {};
  const briefs = {
    processes: processes && { ...facts, count: rows.length, busiest: dearestSteps(rows, top) },
    stacks: stacks && briefOfStacks(stacks, top),
  };
  return `${JSON.stringify({ ...summary, ...briefs, ...extras }, null, 2)}\n`;
}

function describeNoMatch({ header, extent }: RecordingReader): string {
  const [from, to] = [extent.fromSeconds, extent.toSeconds].map(
    (seconds) => Number.isFinite(seconds) && formatWallTime(header.startedAt, seconds),
  );
  const span = from ? ` The readings are from ${from} to ${to}.` : '';
  return `isometer: no reading matches --from, --to and --target.${span}\n`;
}

/** A mark that began before the page does is drawn at its start. */
function overlayOfMarks({ marks, fromSeconds: start = 0 }: Summary): Overlay[] {
  const labels = marks?.map(({ fromSeconds, text }) => ({ seconds: Math.max(fromSeconds, start), text }));
  return labels
    ? [{ title: 'the recording', series: [], labels: labels.sort((a, b) => a.seconds - b.seconds) }]
    : [];
}

async function writeStacks(
  { folded, pprof }: ReportFlags,
  summary: Summary,
  comparison: ProfileComparison | undefined,
  access: OutputAccess,
): Promise<void> {
  const { stacks } = summary;
  if (stacks && folded) {
    const { writeFolded } = await import('../../export/folded.js');
    const output = openOutput('--folded', folded, access);
    writeFolded(comparison?.profiles ?? [stacks], output.write);
    output.close();
  }
  if (stacks && pprof) {
    const { encodePprof } = await import('../../export/pprof.js');
    const output = openOutput('--pprof', pprof, access);
    output.writeBytes(encodePprof(stacks, summary));
    output.close();
  }
}

export async function reportCommand(file: string, flags: ReportFlags): Promise<void> {
  const { html, trace, csv, jsonl, json, processes, folded, pprof, overlay, target: targets = [] } = flags;
  if (!/^\d+$/.test(flags.top)) throw invalidArgument(`--top: "${flags.top}" is not a count.`);
  const top = Number(flags.top);
  if (overlay && html === undefined)
    throw invalidArgument('--overlay is drawn on the page. Add --html FILE.');
  const outputs = {
    '--html': html,
    '--trace': trace,
    '--csv': csv,
    '--jsonl': jsonl,
    '--json': json,
    '--processes': processes,
    '--folded': folded,
    '--pprof': pprof,
  };
  checkDestinations(outputs, overlay);
  refuseTerminal('--pprof', pprof);

  const reader = new RecordingReader(file);
  const { header } = reader;
  if (processes !== undefined && !header.processTable)
    throw invalidArgument(
      `--processes: ${file} holds no processes. Make a recording with isometer record --processes, or isometer run --record.`,
    );
  for (const flag of ['diff', 'folded', 'pprof'] as const)
    if (flags[flag] !== undefined) profileMethodOf(`--${flag}`, file, header);
  const selection = { ...rangeOf(flags.from, flags.to, reader), targets };
  const drawn = overlay && (await (await import('./overlays.js')).readOverlays(overlay, reader));
  // These are written as the recording is read. The others wait until the overlays have been cut.
  if (trace ?? csv ?? jsonl) drawn?.checkAgainst(file);
  const baseline =
    flags.diff === undefined
      ? undefined
      : new (await import('./diff.js')).OldProfile(flags.diff, flags, file, header);
  // Readings, which are all that CSV and JSON lines hold, have no command lines and no stacks.
  const isPrivate = isPrivateRecording(file, header);
  const access = { isPrivate: isPrivate && flags.arguments && header.processTable !== undefined };
  const stackAccess = header.profile ? { isPrivate: isPrivate || baseline?.isPrivate } : access;
  const page = html === undefined ? undefined : new RecordingPage(header);
  const finder =
    flags.spikes || page
      ? new (await import('../../recording/spikes/finder.js')).SpikeFinder(header)
      : undefined;
  const summarizer = new Summarizer(header, page?.open, selection);
  const sinks = [
    ...streamed('--trace', trace, access, (write) => traceExport(header, write, () => recorded.processes)),
    ...streamed('--csv', csv, {}, (write) => csvExport(header, write)),
    ...streamed('--jsonl', jsonl, {}, (write) => jsonLinesExport(header, write)),
  ];
  for (const selected of select(reader.entries(), selection, header)) {
    const entry = flags.arguments ? selected : withoutArguments(selected);
    summarizer.add(entry);
    finder?.add(entry);
    for (const sink of sinks) sink.add(entry);
  }
  reader.close();
  summarizer.finish();
  const recorded = summarizer.summary(reader.warning ? [reader.warning] : []);
  for (const sink of sinks) sink.finish();
  const cuts = drawn?.cut(recorded) ?? [];
  const summary: Summary = {
    ...recorded,
    warnings: [...recorded.warnings, ...cuts.flatMap(({ warnings }) => warnings)],
  };
  const spikes = finder?.find(summary) ?? [];
  const comparison = baseline?.compare(summary, top);

  if (page && html) {
    const overlays = [...overlayOfMarks(summary), ...cuts.map((cut) => cut.overlay)];
    prepareOutput('--html', html)(page.render(summary, { spikes, overlays }), stackAccess);
  }
  if (json) {
    const extras = { spikes: flags.spikes && spikes, diff: comparison?.brief };
    prepareOutput('--json', json)(toJson(summary, top, extras), stackAccess);
  }
  if (processes) writeRows(processes, summary.processes?.rows ?? [], access);
  await writeStacks(flags, summary, comparison, stackAccess);
  if (!flags.quiet && !Object.values(outputs).includes('-')) {
    const lists = [
      ...(comparison ? [comparison.format(summaryWidth(1))] : []),
      ...(flags.spikes ? [(await import('./spikes.js')).formatSpikes(spikes, summary)] : []),
    ];
    prepareOutput('the summary', '-')(lists.length > 0 ? lists.join('\n') : formatReport(summary, top));
  }
  const isChosen = flags.from ?? flags.to ?? flags.target;
  const hasSamples = Boolean(summary.stacks?.weights.length);
  if (isChosen && summary.readings === 0 && !summary.processes?.rows.length && !hasSamples)
    writeError(describeNoMatch(reader));
  else if ((folded ?? pprof) && !hasSamples)
    writeError(
      `isometer: ${isChosen ? 'no sample matches --from, --to and --target' : 'the profile has no samples'}.\n`,
    );
  for (const warning of [...summary.warnings, ...(baseline?.warnings ?? [])])
    writeError(`isometer: ${printable(warning)}\n`);
}
