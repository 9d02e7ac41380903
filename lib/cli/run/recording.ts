import { hasOthersArguments } from '../../common/private-file.js';
import { printable } from '../../common/text.js';
import type { RunSetup } from '../../containers/run.js';
import type { RunResult } from '../../containers/run-result.js';
import { RecordingPage } from '../../export/recording-page.js';
import type { ProcessBatch } from '../../metrics/process-table.js';
import { RunProfile } from '../../recording/run-profile.js';
import { RunRecorder } from '../../recording/run-recorder.js';
import { SpikeFinder } from '../../recording/spikes/finder.js';
import { Summarizer, type Summary } from '../../recording/summary.js';
import { checkRecordingPath, RecordingWriter } from '../../recording/writer.js';
import type { MonitorOptions } from '../../sampling/monitor-options.js';
import { isNamedLikeNode } from '../../sampling/stacks/javascript-advice.js';
import { stackOptionsOf } from '../../sampling/stacks/options.js';
import { prepareOutput, writeError } from '../output.js';
import { summaryWidth } from '../process-summary.js';
import { formatProfileSummary } from '../profile-summary.js';
import { discardsOf } from '../record/discards.js';
import { checkDestinations } from '../report/destinations.js';
import { unlessIgnored } from '../signals.js';
import type { RunFlags } from '../workload-flags.js';
import { Backlog } from './backlog.js';
import { NodeFlags } from './node-flags.js';
import { postponeOptimizer } from './optimizer.js';

const STOP_SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM'] as const;
const TOP_FUNCTIONS = 10;
/** With no timeline to keep, the readings only mark the run's two ends. */
const FEWEST_READINGS: MonitorOptions = { interval: '1h', metrics: ['cpu'] };

const LIGHT_PROFILE_CPU_SECONDS = 1;

/** A profile needs optimized code if it has cost us much already, or may have source maps to parse. */
const isHeavyProfile = ({ rows }: ProcessBatch) =>
  process.cpuUsage().user / 1e6 > LIGHT_PROFILE_CPU_SECONDS || rows.some(({ name }) => isNamedLikeNode(name));

function monitorOptionsOf({
  profile,
  // The samples have the fine detail, and readings each 10 ms would cost more than they do.
  interval = profile ? '50ms' : '10ms',
  events = ['task-clock'],
  cpus,
  gpus,
}: RunFlags): MonitorOptions {
  return {
    interval,
    metrics: [
      'cpu',
      'memory',
      'io',
      'pids',
      ...(cpus ? (['throttling'] as const) : []),
      ...(gpus ? (['gpu'] as const) : []),
    ],
    events: events.filter((list) => list !== 'none'),
  };
}

/** The workload has ended, so a signal is now meant for us. */
async function finishFile(writer: RecordingWriter, path: string): Promise<void> {
  const hurry = () => writer.hurry();
  const signals = unlessIgnored(STOP_SIGNALS);
  for (const signal of signals) process.on(signal, hurry);
  await writer.finish().finally(() => {
    for (const signal of signals) process.off(signal, hurry);
  });
  for (const line of discardsOf(writer, path)) writeError(`${line}\n`);
}

/** `--record`, `--html` and `--profile`. */
export class RunRecording {
  readonly #flags: RunFlags;
  readonly #recorder: RunRecorder;
  #writer: RecordingWriter | undefined;
  readonly #profile: RunProfile | undefined;
  readonly #nodeFlags: NodeFlags | undefined;
  readonly #hasTimeline: boolean;
  #summarizer: Summarizer | undefined;
  #page: RecordingPage | undefined;
  #spikes: SpikeFinder | undefined;
  readonly #backlog = new Backlog((entry) => {
    this.#summarizer?.add(entry);
    this.#spikes?.add(entry);
  });
  #resumeOptimizer: ((batch: ProcessBatch) => void) | undefined;
  #failure: Promise<unknown> = Promise.resolve();

  constructor(command: readonly string[], flags: RunFlags) {
    const { record, html, json, force = false } = flags;
    if (record !== undefined) checkRecordingPath(record, { replace: force });
    checkDestinations({ '--record': record, '--html': html, '--json': json });
    this.#flags = flags;
    const isPrivate = flags.user !== undefined && flags.arguments !== false;
    this.#nodeFlags = flags.profile ? new NodeFlags(command, flags) : undefined;
    const profile = flags.profile ? new RunProfile(stackOptionsOf(flags)) : undefined;
    this.#profile = profile;
    this.#hasTimeline = record !== undefined || html !== undefined;
    this.#recorder = this.#hasTimeline
      ? new RunRecorder(command, monitorOptionsOf(flags), { profile, processTable: { isPrivate } })
      : new RunRecorder(command, FEWEST_READINGS, { profile });
  }

  /** What it needs of the run. */
  async setup(): Promise<RunSetup> {
    const node = this.#nodeFlags;
    return {
      addedEnv: await node?.prepare(),
      observers: [...(node ? [node] : []), this.#recorder],
      processListeners: [
        (batch) => this.#resumeOptimizer?.(batch),
        ...(node ? [node.listener] : []),
        ...(this.#hasTimeline ? [this.#recorder.listener] : []),
      ],
    };
  }

  /** The workload has started. A failure from here on leaves it running, and `finish` throws it. */
  begin(result: Promise<RunResult>): void {
    const { record, html, force: replace, quiet } = this.#flags;
    const delivered = this.#recorder.deliver((header) => {
      if (record !== undefined) this.#writer = new RecordingWriter(record, header, { replace });
      if (html !== undefined) this.#page = new RecordingPage(header);
      if (this.#page && header.profile) this.#spikes = new SpikeFinder(header);
      if (this.#page || (header.profile && !quiet))
        this.#summarizer = new Summarizer(header, this.#page?.open);
      return (entries, nowSeconds) => {
        if (hasOthersArguments(entries.filter((entry) => entry.type === 'process')))
          this.#writer?.makePrivate();
        this.#writer?.write(entries, nowSeconds);
        if (this.#summarizer) this.#backlog.add(entries);
      };
    }, result);
    this.#failure = delivered.catch((error) => error);
    if (this.#profile) this.#resumeOptimizer = postponeOptimizer(isHeavyProfile);
  }

  /** Call it before anything that can fail. That there is no profile is said even where there is no summary. */
  conclude({ warnings }: RunResult): void {
    warnings.push(...(this.#nodeFlags?.finish() ?? []), ...(this.#profile?.warnings ?? []));
    const failure = this.#profile?.failure;
    if (failure && this.#flags.quiet) writeError(`isometer: ${printable(failure)}\n`);
  }

  async finish(): Promise<void> {
    const failure = await this.#failure;
    if (failure) {
      this.#writer?.close();
      throw failure;
    }
    try {
      if (this.#writer) await finishFile(this.#writer, this.#flags.record as string);
    } finally {
      this.#report();
    }
  }

  #report(): void {
    if (!this.#summarizer) return;
    this.#backlog.flush();
    this.#summarizer.finish();
    const summary = this.#summarizer.summary([]);
    if (summary.stacks && !this.#flags.quiet) {
      const text = formatProfileSummary(summary, { top: TOP_FUNCTIONS, width: summaryWidth(2) - 2 });
      writeError(`\n${text.replace(/^(?=.)/gm, '  ')}`);
    }
    this.#writePage(summary);
  }

  #writePage(summary: Summary): void {
    if (!this.#page || !this.#flags.html) return;
    const html = this.#page.render(summary, { spikes: this.#spikes?.find(summary) });
    const isPrivate = hasOthersArguments(summary.processes?.rows);
    prepareOutput('--html', this.#flags.html)(html, { isPrivate });
  }
}
