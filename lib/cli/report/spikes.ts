import { printable } from '../../common/text.js';
import { formatOffset, formatSpan, formatWallTime } from '../../export/quantity.js';
import { counted } from '../../export/wording.js';
import { baseName } from '../../processes/programs.js';
import type { Frame } from '../../profile/model.js';
import type { Spike } from '../../profile/spike.js';
import type { Summary } from '../../recording/summary.js';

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

/** Without the parameters that end a C++ name, which can fill several lines. */
function briefly({ name, kind }: Frame): string {
  if (kind !== 'native' || !name.endsWith(')')) return name;
  for (let at = name.length - 1, depth = 0; at > 0; at--) {
    if (name[at] === ')') depth++;
    else if (name[at] === '(' && --depth === 0) return name.slice(0, at);
  }
  return name;
}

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
  const rows = [
    ['what', spike.what],
    ['function', spike.function && `${briefly(spike.function)}${placeOf(spike.function)}`],
    ['called by', callers.map(briefly).reverse().join(' < ')],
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
  const blocks = [
    [
      spikes.length > 0
        ? counted(spikes.length, 'spike')
        : 'No spikes: nothing stands out from the time around it.',
    ],
    ...spikes.map((spike) => linesOf(spike, summary.startedAt)),
    notesOf(spikes, summary),
  ];
  return `${blocks
    .filter((lines) => lines.length > 0)
    .map((lines) => lines.map(printable).join('\n'))
    .join('\n\n')}\n`;
}
