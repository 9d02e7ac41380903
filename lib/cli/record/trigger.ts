import { printable } from '../../common/text.js';
import { formatWallTime } from '../../export/quantity.js';
import type { Header } from '../../recording/entries.js';
import { metricsOf } from '../../recording/trigger/expression.js';
import { SeriesCondition } from '../../recording/trigger/series-condition.js';
import { triggerSettingsOf } from '../../recording/trigger/settings.js';
import { Trigger } from '../../recording/trigger/trigger.js';
import type { RecordingWriter } from '../../recording/writer.js';
import type { RecordProgress } from './progress.js';
import { checkCanFire, type RecordFlags } from './settings.js';

/** Each step comes as early as it can, so that a mistake is refused before a file is touched. */
export function planTrigger(flags: RecordFlags, keepSeconds: number) {
  const settings = triggerSettingsOf(flags, keepSeconds);
  const metrics = settings.expressions.map(metricsOf);
  for (const [name, another] of metrics) if (name && !another) checkCanFire(name, flags);
  return {
    metrics: metrics.flat(),
    /** Throws if the header lacks a series. */
    prepare(header: Header) {
      const conditions = settings.expressions.map(
        (each) => new SeriesCondition(each, header, settings.rearmSeconds),
      );
      return (writer: RecordingWriter, progress: RecordProgress) =>
        new Trigger(writer, header, conditions, settings, {
          fired: ({ fromSeconds, toSeconds = fromSeconds, text }) =>
            progress.tell(
              `Triggered at ${formatWallTime(header.startedAt, toSeconds)} by ${printable(text)}.`,
            ),
          saved(path, deleted) {
            for (const old of deleted) progress.tell(`Deleted ${printable(old)} to make room.`);
            progress.tell(`Saved ${printable(path)}`);
          },
          warn: (message) => progress.warn(message),
        });
    },
  };
}
