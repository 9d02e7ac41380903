import { ignore } from '../../common/promises.js';
import { LONGEST_TIMER_MS } from '../../common/time.js';
import type { ProcessRecorder } from '../../recording/process-recorder.js';
import { Recorder } from '../../recording/recorder.js';
import { checkRecordingPath, RecordingWriter } from '../../recording/writer.js';
import { stopSignals } from '../signals.js';
import { RecordProgress } from './progress.js';
import { defaultFileName, monitorOptionsOf, type RecordFlags, secondsOf, targetsOf } from './settings.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

function stopAt(recorder: Recorder, seconds: number): void {
  const leftMs = (seconds - recorder.nowSeconds) * 1000;
  if (leftMs <= 0) recorder.stop();
  else setTimeout(stopAt, Math.min(leftMs, LONGEST_TIMER_MS), recorder, seconds).unref();
}

async function record(
  recorder: Recorder,
  processes: ProcessRecorder | undefined,
  writer: RecordingWriter,
  progress: RecordProgress,
): Promise<void> {
  try {
    const recorded = recorder.run((entries) => {
      writer.write(entries.concat(processes?.take(recorder) ?? []), recorder.nowSeconds);
      progress.update();
    });
    await Promise.race([recorded, writer.failed]);
    progress.stop();
    const last = (await processes?.close(recorder)) ?? [];
    writer.write(
      [...last, { type: 'stopped', timeSeconds: recorder.nowSeconds, cost: progress.cost }],
      recorder.nowSeconds,
    );
    await writer.finish();
    progress.end(processes?.lostRecords);
  } finally {
    writer.close();
    await progress.clear();
  }
}

export async function recordCommand(flags: RecordFlags): Promise<void> {
  const { output: path = defaultFileName(), force: replace = false, quiet = false } = flags;
  const durationSeconds = secondsOf(flags.duration, '--duration');
  const keepSeconds = secondsOf(flags.keep, '--keep');
  const targets = targetsOf(flags);
  checkRecordingPath(path, { replace, keepSeconds });
  const options = monitorOptionsOf(flags);

  // Processes are watched first, so that they are known from the first reading on.
  const processes = flags.processes
    ? await (await import('./processes.js')).watchProcesses(targets, flags)
    : undefined;
  // The file is opened last, so that a mistake in the flags leaves it as it was.
  const recorder = new Recorder(targets, options, { processTable: processes?.header });
  try {
    for (const signal of stopSignals(STOP_SIGNALS)) {
      process.on(signal, () => {
        recorder.stop();
        writer.hurry();
      });
    }
    stopAt(recorder, durationSeconds);
    const writer = new RecordingWriter(path, recorder.header, { replace, keepSeconds });
    const progress = new RecordProgress(recorder, writer, path, quiet);
    writer.opened.then(() => progress.begin(), ignore);
    await record(recorder, processes, writer, progress);
  } finally {
    recorder.close();
  }
}
