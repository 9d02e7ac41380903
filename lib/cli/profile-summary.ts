// A profile in a terminal, for run and report.

import { baseName } from '../common/text.js';
import { formatShare } from '../export/quantity.js';
import { counted, formatBytes, formatCount, formatSeconds } from '../metrics/format.js';
import { briefOf, type ProfileBrief } from '../profile/brief.js';
import { MARKS } from '../profile/model.js';
import { type CollectedProfile, LOSS_FIX } from '../recording/profile-collector.js';
import type { Summary } from '../recording/summary.js';
import { formatWeight, functionTable, subjectOf } from './function-table.js';
import { fit, paragraph } from './top/fit.js';

/** Where the sampler stops unwinding. */
const MOST_FRAMES = 1024;
/** The kernel's limit for a name. */
const PROCESS_CELLS = 15;
/** Samples that cover less than this need a reason. */
const FULL_COVERAGE = 0.95;
/** Less unnamed code than this is not worth installing anything for. */
const NOTABLE_SHARE = 0.01;
const FILES_NAMED = 3;

function tableOf({ method, threads }: CollectedProfile, { functions, weight }: ProfileBrief, width: number) {
  const hasSeveral = threads.some(({ process }) => process !== threads[0]?.process);
  const processOf = ([busiest = '', ...others]: readonly string[]) => {
    const more = others.length > 0 ? ` +${others.length}` : '';
    return fit(busiest, PROCESS_CELLS - more.length).trimEnd() + more;
  };
  const rows = functions.map((one) => {
    const figures = [
      formatWeight(one.self, method),
      formatShare(one.self / weight),
      formatWeight(one.total, method),
    ];
    return [hasSeveral ? [...figures, processOf(one.processes)] : figures, one] as const;
  });
  return functionTable(['self', 'share', 'total', ...(hasSeveral ? ['process'] : [])], rows, width);
}

function stackNotes({ method }: CollectedProfile, { shares, unnamedFiles }: ProfileBrief): string[] {
  if (!shares) return [];
  const { whole, broken, cut, unnamed } = shares;
  const files = unnamedFiles.slice(0, FILES_NAMED).map(baseName).join(', ');
  const more = unnamedFiles.length > FILES_NAMED ? ` and ${unnamedFiles.length - FILES_NAMED} more` : '';
  return [
    whole === 1 ? 'All stacks are whole.' : `${formatShare(Math.min(whole, 0.999))} of the stacks are whole.`,
    broken > 0 &&
      `${formatShare(broken)} are under ${MARKS.broken}: a caller could not be found. Build that code with -fasynchronous-unwind-tables or -fno-omit-frame-pointer.`,
    cut > 0 &&
      `${formatShare(cut)} are under ${MARKS.cut}: they are deeper than ${formatBytes(method.stackBytes)} or ${formatCount(MOST_FRAMES)} frames, so their outer callers are missing. Self figures are still right. For whole stacks, recurse less or keep large buffers off the stack.`,
    unnamed >= NOTABLE_SHARE &&
      `${formatShare(unnamed)} is in code that has no names${files && `, in ${files}${more}`}. Install its debug symbols, or do not strip it, and profile again.`,
  ].filter((note) => note !== false);
}

function coverageNotes({ method, coverage }: CollectedProfile): string[] {
  const { kernel } = method.unavailable;
  const noKernel = kernel ? [`Kernel mode has no samples: ${kernel.replace(/\.$/, '')}.`] : [];
  if (method.unit === 'count')
    return [
      `What ${method.follows === 'tasks' ? 'a thread' : 'a CPU'} counts after its last sample is missing, which can be most of a brief run.`,
      ...noKernel,
    ];
  if (!coverage?.measuredSeconds) return noKernel;
  const share = coverage.sampledSeconds / coverage.measuredSeconds;
  const isShort = share < FULL_COVERAGE;
  return [
    `The samples cover ${formatShare(share)} of the ${formatSeconds(coverage.measuredSeconds)} of CPU time that was measured.`,
    ...noKernel,
    ...(isShort && method.follows === 'tasks'
      ? [
          `What a thread uses after its last whole ${formatSeconds(1 / method.rateHz)} is not sampled, so short-lived ones are missed. A higher --profile-rate sees more of them.`,
        ]
      : []),
  ];
}

/** The top functions, and how far the profile can be trusted, as `run` and `report` print them. It ends in a newline. */
export function formatProfileSummary(
  { stacks }: Summary,
  { top, width }: { top: number; width: number },
): string {
  if (!stacks) return '';
  const { method, lost } = stacks;
  const brief = briefOf(stacks, top);
  const amount = `${formatWeight(brief.weight, method)}${method.unit === 'count' ? '' : ' of'} ${subjectOf(method)}`;
  const found =
    brief.samples > 0
      ? `${amount} in ${counted(brief.samples, 'sample')}`
      : `no samples of ${subjectOf(method)}`;
  const losses = lost > 0 ? [`Samples were lost, so the figures are low. ${LOSS_FIX}`] : [];
  const notes = [stackNotes(stacks, brief), coverageNotes(stacks), losses].flat();
  const lines = [
    ...paragraph(`profile: ${found}${lost > 0 ? `; ${formatCount(lost)} lost` : ''}`, width),
    ...tableOf(stacks, brief, width),
    ...notes.flatMap((note) => paragraph(note, width, '  ')),
  ];
  return `${lines.join('\n')}\n`;
}
