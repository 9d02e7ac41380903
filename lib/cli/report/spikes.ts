import { baseName, printable } from '../../common/text.js';
import { formatOffset, formatSpan, formatWallTime } from '../../export/quantity.js';
import { counted } from '../../metrics/format.js';
import type { Frame } from '../../profile/model.js';
import { fullNameOf, shortenName } from '../../profile/names.js';
import type { Spike } from '../../profile/spike.js';
import type { Summary } from '../../recording/summary.js';
import { LONGEST_NAME } from '../function-table.js';

const FUNCTION_LETTERS = 80;
const CALLER_LETTERS = 40;

function threadOf({ process, thread, helpers, isOnEventLoop }: Spike): string | undefined {
  if (!thread) return undefined;
  const others = helpers ? ` and ${counted(helpers, 'helper')}` : '';
  if (thread.tid === process?.pid)
    return `on the main thread${others}${isOnEventLoop ? ': it blocks the event loop' : ''}`;
  return `on thread ${thread.name} (${thread.tid})${others}${process ? ', not the main one' : ''}`;
}

function whoOf(spike: Spike): string {
  const { process, thread, target } = spike;
  const owner = process ? `${process.name} (${process.pid})` : !thread && target;
  return [owner, threadOf(spike)].filter(Boolean).join(', ');
}

const shortened = (name: string, length: number) => shortenName(name.slice(0, LONGEST_NAME), length);

function placeOf({ kind, file, line }: Frame): string {
  if (!file) return '';
  return kind === 'javascript' ? ` (${file}${line ? `:${line}` : ''})` : ` (${baseName(file)})`;
}

/** Rounded outwards, so that the range holds every sample of the spike. */
const rangeOf = ({ fromSeconds, toSeconds }: Spike) =>
  `--from ${Math.floor(fromSeconds * 1000) / 1000}s --to ${Math.ceil(toSeconds * 1000) / 1000}s`;

function linesOf(spike: Spike, startedAt: string): string[] {
  const { fromSeconds, toSeconds, callers = [] } = spike;
  const when = `${formatOffset(fromSeconds)} (${formatWallTime(startedAt, fromSeconds).slice(11)})`;
  const callerNames = callers.map((caller) => shortened(fullNameOf(caller), CALLER_LETTERS));
  const rows = [
    ['what', spike.what],
    [
      'function',
      spike.function && `${shortened(spike.function.name, FUNCTION_LETTERS)}${placeOf(spike.function)}`,
    ],
    ['called by', callerNames.reverse().join(' < ')],
    ['select', rangeOf(spike)],
  ] as const;
  return [
    `${when} for ${formatSpan(toSeconds - fromSeconds)}: ${whoOf(spike)}`,
    ...rows.filter(([, text]) => text).map(([label, text]) => `  ${label.padEnd(9)}  ${text}`),
  ];
}

function notesOf(spikes: readonly Spike[], { profile, processTable }: Summary): string[] {
  const notes = [
    spikes.some(({ isSmallestKept }) => isSmallestKept) &&
      `These are the ${spikes.length} largest. See the smaller ones with --from, --to or --target.`,
    !profile && spikes.length > 0 && 'Record with --profile to name the function that explains each.',
    !profile &&
      !processTable &&
      spikes.some(({ process }) => !process) &&
      'Record with --processes to name the process.',
    profile?.unavailable.kernel &&
      `Time in the kernel was not sampled, so no function is named for it: ${profile.unavailable.kernel}`,
  ];
  return notes.filter((note) => typeof note === 'string');
}

/** What `report --spikes` prints, ending in a newline. */
export function formatSpikes(spikes: readonly Spike[], summary: Summary): string {
  const isEmpty = summary.readings === 0 && !summary.stacks?.weights.length;
  const cause = isEmpty
    ? 'there are no readings or samples to search'
    : 'nothing stands out from the time around it';
  const blocks = [
    [spikes.length > 0 ? counted(spikes.length, 'spike') : `No spikes: ${cause}.`],
    ...spikes.map((spike) => linesOf(spike, summary.startedAt)),
    notesOf(spikes, summary),
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join('\n'))
    .join('\n\n')}\n`;
}
