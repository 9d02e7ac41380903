import { isatty } from 'node:tty';
import { hitALimit } from '../../bench/comparisons.js';
import { conductBenchmark } from '../../bench/conduct.js';
import { returnToOwnCgroup } from '../../cgroup/delegation.js';
import { enterDelegatedScope } from '../../cgroup/systemd-scope.js';
import { signalNumber } from '../../common/signals.js';
import { printable } from '../../common/text.js';
import { benchmarkAsciiDoc } from '../../export/benchmark/asciidoc.js';
import { benchmarkCsv } from '../../export/benchmark/csv.js';
import { benchmarkHtml } from '../../export/benchmark/html.js';
import { benchmarkMarkdown } from '../../export/benchmark/markdown.js';
import { benchmarkOrg } from '../../export/benchmark/org.js';
import type { BenchReport } from '../../metrics/bench-report.js';
import { inheritedState } from '../inheritance.js';
import { prepareOutput, printStyled, writeError } from '../output.js';
import { shareStderr } from '../shared-stderr.js';
import { unlessIgnored } from '../signals.js';
import { ProgressBar } from './progress-bar.js';
import { byMeanTime, formatBenchSummary, gateLines } from './summary.js';
import { type BenchFlags, toBenchmark } from './to-benchmark.js';

const EXIT_COMMAND_FAILED = 1;
const EXIT_GATE_FAILED = 2;
const INTERRUPTS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

const toJson = (report: BenchReport) => `${JSON.stringify(report, null, 2)}\n`;

function prepareExports(flags: BenchFlags) {
  const table = (render: typeof benchmarkHtml) => (report: BenchReport) =>
    render(
      flags.sort === 'mean-time' ? { ...report, results: byMeanTime(report.results) } : report,
      flags.timeUnit,
    );
  const formats: [option: string, path: string | undefined, render: (report: BenchReport) => string][] = [
    ['--export-json', flags.exportJson, toJson],
    ['--json', flags.json, toJson],
    ['--export-csv', flags.exportCsv, benchmarkCsv],
    ['--export-markdown', flags.exportMarkdown, table(benchmarkMarkdown)],
    ['--export-asciidoc', flags.exportAsciidoc, table(benchmarkAsciiDoc)],
    ['--export-orgmode', flags.exportOrgmode, table(benchmarkOrg)],
    ['--html', flags.html, table(benchmarkHtml)],
  ];
  return formats.flatMap(([option, path, render]) =>
    path === undefined ? [] : { path, render, write: prepareOutput(option, path) },
  );
}

/** One that cannot be written must not cost the others. */
function writeEach(exports: ReturnType<typeof prepareExports>, report: BenchReport): void {
  const failures: unknown[] = [];
  for (const { write, render } of exports) {
    try {
      write(render(report));
    } catch (error) {
      failures.push(error);
    }
  }
  if (failures.length > 0) throw failures[0];
}

function printSummary(report: BenchReport, flags: BenchFlags, fd: 1 | 2): void {
  const wantsColor = isatty(fd) && !process.env.NO_COLOR && process.env.TERM !== 'dumb';
  const text = formatBenchSummary(report, {
    color: flags.style === 'auto' ? wantsColor : flags.style === 'full' || flags.style === 'color',
    timeUnit: flags.timeUnit,
    fastestFirst: flags.sort !== 'command',
    metrics: flags.allMetrics ? 'all' : flags.events ? 'events' : 'usual',
  });
  if (fd === 2) writeError(text);
  else printStyled(text);
}

function progressBarFor({ style, showOutput, output }: BenchFlags): ProgressBar | undefined {
  const suitsTerminal =
    isatty(2) && process.env.TERM !== 'dumb' && !showOutput && !output?.includes('inherit');
  return (style === 'auto' ? suitsTerminal : style === 'full' || style === 'nocolor')
    ? new ProgressBar()
    : undefined;
}

/**
 * The first signal ends the benchmark in good order. A second ends this process, and the launcher tidies up. A
 * hangup never counts as a second, because closing a terminal sends two: the shell's and the kernel's.
 */
function abortOnInterrupt(): AbortSignal {
  const controller = new AbortController();
  const interrupts = unlessIgnored(INTERRUPTS);
  const abort = (signal: NodeJS.Signals) => {
    for (const name of interrupts) if (name !== 'SIGHUP') process.off(name, abort);
    controller.abort(signal);
  };
  for (const name of interrupts) process.on(name, abort);
  return controller.signal;
}

export async function benchCommand(lines: string[], flags: BenchFlags): Promise<void> {
  const inherited = inheritedState();
  shareStderr();
  const { commands, options } = await toBenchmark(lines, flags);
  const exports = prepareExports(flags);
  const saveBaseline =
    flags.saveBaseline === undefined ? undefined : prepareOutput('--save-baseline', flags.saveBaseline);
  const ownLimits = commands.map((command) => command.limits);
  await enterDelegatedScope(flags, [options.limits, ...ownLimits]);
  const bar = progressBarFor(flags);
  const signal = abortOnInterrupt();
  const { report, error } = await conductBenchmark(
    commands,
    {
      ...options,
      signal,
      onProgress: bar && ((progress) => bar.update(progress)),
    },
    inherited,
  ).finally(() => {
    bar?.clear();
    return returnToOwnCgroup();
  });

  if (report.results.some(({ runs }) => runs.length > 0)) {
    const takesStdout = flags.saveBaseline === '-' || exports.some(({ path }) => path === '-');
    if (flags.style !== 'none') printSummary(report, flags, takesStdout ? 2 : 1);
    writeEach(exports, report);
  }
  const gateFailed = report.gate?.passed === false;
  const spoilsBaseline = saveBaseline && report.results.some(hitALimit);
  if (!error && !gateFailed && !spoilsBaseline) return saveBaseline?.(toJson(report));

  if (saveBaseline) writeError('isometer: the baseline was not saved.\n');
  if (error?.code === 'ABORT_ERR') {
    writeError('isometer: interrupted. The figures are of the runs made so far.\n');
    process.exitCode = 128 + signalNumber(signal.reason);
  } else if (error) {
    if (error.code !== 'BENCHMARK_FAILED') throw error;
    writeError(`isometer: ${printable(error.message)}\n`);
    process.exitCode = EXIT_COMMAND_FAILED;
  } else if (!gateFailed) {
    writeError('isometer: a run hit a limit, so no gate could pass against it. Raise the limit.\n');
    process.exitCode = EXIT_COMMAND_FAILED;
  } else {
    // With a summary, the reasons are in it.
    if (flags.style === 'none') writeError(gateLines(report, (_, text) => text).join('\n'));
    process.exitCode = EXIT_GATE_FAILED;
  }
}
