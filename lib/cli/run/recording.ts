import { hasOthersArguments } from '../../common/private-file.js';
import type { ContainerObserver } from '../../containers/container.js';
import type { ProcessListener } from '../../containers/run-processes.js';
import type { RunResult } from '../../containers/run-result.js';
import { RecordingPage } from '../../export/recording-page.js';
import { RunRecorder } from '../../recording/run-recorder.js';
import { Summarizer } from '../../recording/summary.js';
import { checkRecordingPath, RecordingWriter } from '../../recording/writer.js';
import type { MonitorOptions } from '../../sampling/monitor-options.js';
import { prepareOutput, writeError } from '../output.js';
import { discardsOf } from '../record/discards.js';
import { checkDestinations } from '../report/destinations.js';
import { unlessIgnored } from '../signals.js';
import type { RunFlags } from '../workload-flags.js';

const STOP_SIGNALS = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM'] as const;

function monitorOptionsOf({
  interval = '10ms',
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

/** `--record` and `--html`. */
export class RunRecording {
  readonly #flags: RunFlags;
  readonly #recorder: RunRecorder;
  #writer: RecordingWriter | undefined;
  #timelines: { page: RecordingPage; summarizer: Summarizer } | undefined;
  #failure: Promise<unknown> = Promise.resolve();

  constructor(command: readonly string[], flags: RunFlags) {
    const { record, html, json, force = false } = flags;
    if (record !== undefined) checkRecordingPath(record, { replace: force });
    checkDestinations({ '--record': record, '--html': html, '--json': json });
    this.#flags = flags;
    const isPrivate = flags.user !== undefined && flags.arguments !== false;
    this.#recorder = new RunRecorder(command, monitorOptionsOf(flags), isPrivate);
  }

  get observer(): ContainerObserver {
    return this.#recorder;
  }

  get listener(): ProcessListener {
    return this.#recorder.listener;
  }

  /** The workload has started. A failure from here on leaves it running, and `finish` throws it. */
  begin(result: Promise<RunResult>): void {
    const { record, html, force: replace } = this.#flags;
    const delivered = this.#recorder.deliver((header) => {
      if (record !== undefined) this.#writer = new RecordingWriter(record, header, { replace });
      const page = html === undefined ? undefined : new RecordingPage(header);
      if (page) this.#timelines = { page, summarizer: new Summarizer(header, page.open) };
      return (entries, nowSeconds) => {
        if (hasOthersArguments(entries.filter((entry) => entry.type === 'process')))
          this.#writer?.makePrivate();
        this.#writer?.write(entries, nowSeconds);
        for (const entry of entries) this.#timelines?.summarizer.add(entry);
      };
    }, result);
    this.#failure = delivered.catch((error) => error);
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
      this.#writePage();
    }
  }

  #writePage(): void {
    if (!this.#timelines || !this.#flags.html) return;
    const { page, summarizer } = this.#timelines;
    summarizer.finish();
    const summary = summarizer.summary([]);
    const isPrivate = hasOthersArguments(summary.processes?.rows);
    prepareOutput('--html', this.#flags.html)(page.render(summary), { isPrivate });
  }
}
