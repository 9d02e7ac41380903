import { invalidArgument } from '../../common/errors.js';
import { parseDuration, parseSize } from '../../metrics/units.js';
import { type Expression, parseExpression } from './expression.js';
import type { SavedBounds } from './saved-files.js';

/** As the command line gives them. */
export interface TriggerFlags {
  trigger?: string[];
  triggerAfter?: string;
  triggerMaxFiles?: string;
  triggerMaxDisk?: string;
}

export interface TriggerSettings extends SavedBounds {
  readonly expressions: readonly Expression[];
  readonly afterSeconds: number;
  /** An episode is over once its condition has not held for this long. */
  readonly rearmSeconds: number;
}

const DEFAULT_AFTER_SECONDS = 5;
const LEAST_REARM_SECONDS = 1;

/** Throws INVALID_ARGUMENT. */
export function triggerSettingsOf(flags: TriggerFlags, keepSeconds: number): TriggerSettings {
  const { trigger = [], triggerAfter, triggerMaxFiles = '10', triggerMaxDisk = '1G' } = flags;
  if (trigger.length === 0)
    throw invalidArgument(
      "--trigger-after, --trigger-max-files and --trigger-max-disk need a condition, as in --trigger 'cpu>90% for 200ms'.",
    );
  const expressions = trigger.map(parseExpression);
  if (keepSeconds === Infinity)
    throw invalidArgument(
      '--trigger needs --keep, which says how much of the past to save. Add --keep 30s, for example.',
    );
  if (!/^0*[1-9]\d*$/.test(triggerMaxFiles))
    throw invalidArgument(`--trigger-max-files: "${triggerMaxFiles}" is not a count. Give 1 or more.`);
  const maxBytes = parseSize(triggerMaxDisk, '--trigger-max-disk');
  if (maxBytes < 1024)
    throw invalidArgument(
      `--trigger-max-disk: no recording fits in ${maxBytes} bytes. Give a size such as 500M.`,
    );
  const afterSeconds =
    triggerAfter === undefined
      ? Math.min(DEFAULT_AFTER_SECONDS, keepSeconds)
      : parseDuration(triggerAfter, '--trigger-after') / 1000;
  const rearmSeconds = Math.max(afterSeconds, LEAST_REARM_SECONDS);
  return { expressions, afterSeconds, rearmSeconds, maxFiles: Number(triggerMaxFiles), maxBytes };
}
