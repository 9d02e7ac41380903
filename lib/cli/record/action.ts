import { ignore } from '../../common/promises.js';
import { LONGEST_TIMER_MS } from '../../common/time.js';
import type { ProcessRecorder } from '../../recording/process-recorder.js';
import type { ProfileRecorder } from '../../recording/profile-recorder.js';
import { Recorder } from '../../recording/recorder.js';
import type { Trigger } from '../../recording/trigger/trigger.js';
import { checkRecordingPath, RecordingWriter } from '../../recording/writer.js';
import type { TargetSpec } from '../../sampling/target.js';
import { stopSignals } from '../signals.js';
import { RecordProgress } from './progress.js';
import { defaultFileName, monitorOptionsOf, type RecordFlags, secondsOf, targetsOf } from './settings.js';

const STOP_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;

/** What is recorded beside the readings. */
interface Followers {
  readonly processes?: ProcessRecorder;
  readonly profile?: ProfileRecorder;
}

async function follow(targets: readonly TargetSpec[], flags: RecordFlags): Promise<Followers> {
  if (!flags.processes && !flags.profile) return {};
  const { collectInOnePause, keepHeapSmall, optimizeOnceBusy } = await import('../heap.js');
  keepHeapSmall();
  collectInOnePause();
  if (flags.profile) optimizeOnceBusy();
  return {
    processes: flags.processes
      ? await (await import('./processes.js')).watchProcesses(targets, flags)
      : undefined,
    profile: flags.profile ? await (await import('./profile.js')).sampleStacks(targets, flags) : undefined,
  };
}

function stopAt(recorder: Recorder, seconds: number): void {
  const leftMs = (seconds - recorder.nowSeconds) * 1000;
  if (leftMs <= 0) recorder.stop();
  else setTimeout(stopAt, Math.min(leftMs, LONGEST_TIMER_MS), recorder, seconds).unref();
}

async function record(
  recorder: Recorder,
  { processes, profile }: Followers,
  writer: RecordingWriter,
  progress: RecordProgress,
  trigger: Trigger | undefined,
): Promise<void> {
  try {
    const recorded = recorder.run((entries) => {
      (trigger ?? writer).write(
        entries.concat(processes?.take(recorder) ?? [], profile?.take(recorder) ?? []),
        recorder.nowSeconds,
      );
      progress.update();
    });
    await Promise.race([recorded, writer.failed]);
    progress.stop();
    const last = (
      await Promise.all([processes?.close(recorder) ?? [], profile?.close(recorder) ?? []])
    ).flat();
    writer.write(
      [...last, { type: 'stopped', timeSeconds: recorder.nowSeconds, cost: progress.cost }],
      recorder.nowSeconds,
    );
    await writer.finish();
    await trigger?.close();
    progress.end(processes?.lostRecords);
  } catch (error) {
    // A copy that is under way is finished, so that no part of one is left.
    await trigger?.close();
    throw error;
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
  const hasTrigger = Object.keys(flags).some((name) => name.startsWith('trigger'));
  const plan = hasTrigger ? (await import('./trigger.js')).planTrigger(flags, keepSeconds) : undefined;
  const options = monitorOptionsOf(flags, plan?.metrics);

  // Processes are watched first, so that they are known from the first reading on.
  const followers = await follow(targets, flags);
  const { processes, profile } = followers;
  // The file is opened last, so that a mistake in the flags leaves it as it was.
  const recorder = new Recorder(targets, options, {
    processTable: processes?.header,
    profile: profile?.header,
  });
  try {
    const startTrigger = plan?.prepare(recorder.header);
    for (const signal of stopSignals(STOP_SIGNALS)) {
      process.on(signal, () => {
        recorder.stop();
        writer.hurry();
      });
    }
    stopAt(recorder, durationSeconds);
    // A profile tells the functions and the paths of whoever's processes it has.
    const writer = new RecordingWriter(path, recorder.header, {
      replace,
      keepSeconds,
      isPrivate: flags.profile,
    });
    const progress = new RecordProgress(recorder, writer, path, quiet, profile);
    writer.opened.then(() => progress.begin(), ignore);
    await record(recorder, followers, writer, progress, startTrigger?.(writer, progress));
  } finally {
    recorder.close();
  }
}
