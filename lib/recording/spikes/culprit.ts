// Whose burst it is, where no samples say so.
import type { ProcessRow } from '../../metrics/process-table.js';
import { programOf } from '../../processes/programs.js';
import { lengthOf, shareWithin } from '../../processes/spans.js';
import type { Spike } from '../../profile/spike.js';
import type { RecordedProcesses } from '../process-collector.js';
import { MOST } from './explainer.js';
import type { ReadingBurst } from './reading-bursts.js';

/** The process whose own excess is most of the burst's, if there is one. */
export function culpritOf(burst: ReadingBurst, table: RecordedProcesses): Spike['process'] {
  const { figure } = burst.measure;
  if (!figure) return undefined;
  const range = {
    fromSeconds: burst.fromSeconds - burst.binSeconds,
    toSeconds: burst.toSeconds + burst.binSeconds,
  };
  const scale = lengthOf(range) / Math.max(lengthOf(table) - lengthOf(range), lengthOf(range));
  const excesses = new Map<number, number>();
  const held = new Map<number, number>();
  for (const span of table.spans) {
    let gain = span[figure] || 0;
    if (figure === 'rssBytes') {
      // An exit frees memory, which says nothing of who took it. The first span of an older process gains nothing.
      gain = lengthOf(span) > 0 ? Math.max(gain - (held.get(span.id) ?? 0), 0) : 0;
      held.set(span.id, span.rssBytes || 0);
    }
    const share = shareWithin(span, range);
    excesses.set(span.id, (excesses.get(span.id) ?? 0) + gain * (share - scale * (1 - share)));
  }
  const least = MOST * (burst.rate - burst.usualRate) * lengthOf(burst);
  const excessOf = ({ id }: ProcessRow) => excesses.get(id) ?? 0;
  const [top, next] = table.rows
    .filter((row) => 2 * excessOf(row) >= least)
    .sort((a, b) => excessOf(b) - excessOf(a));
  // Where processes come and go, as in a build, several have an excess, and the largest is so only by chance.
  const isAlone = top && excessOf(top) >= Math.max(least, next ? 2 * excessOf(next) : 0);
  return isAlone ? { pid: top.pid, name: programOf(top) } : undefined;
}
