// Makes one spike of the several that a process has while it loads.

import type { ProcessRow } from '../../metrics/process-table.js';
import { addTo } from '../../processes/groups.js';
import { lengthOf } from '../../processes/spans.js';
import { LONGEST_WAIT_SECONDS } from './clusters.js';
import { MOST } from './explainer.js';
import type { Finding } from './finding.js';
import { isOwnScript } from './roles.js';

/** Node runs much code of its own before a program's first function. Any other function that was named is news. */
const isLoading = ({ function: frame, isOnEventLoop }: Finding) =>
  !frame || (isOnEventLoop && (!isOwnScript(frame) || frame.name === '(top level)'));

function startUpOf(parts: readonly Finding[], fromSeconds: number, toSeconds: number): Finding {
  const [longest] = parts.toSorted((a, b) => lengthOf(b) - lengthOf(a)) as [Finding];
  const isMostOfIt = lengthOf(longest) >= MOST * (toSeconds - fromSeconds);
  const { isOnEventLoop: _, ...who } = longest;
  return {
    ...(isMostOfIt ? who : { process: longest.process }),
    fromSeconds,
    toSeconds,
    what:
      parts.length > 1
        ? `start-up, in ${parts.length} bursts; in the longest, ${longest.what}`
        : `start-up: ${longest.what}`,
    size: Math.max(...parts.map(({ size }) => size)),
  };
}

/** A start-up is the spikes that follow a process's start with no pause, if the process then lives as long again. */
export function withStartUps(spikes: readonly Finding[], rows: readonly ProcessRow[]): Finding[] {
  const byPid = new Map<number | undefined, Finding[]>();
  for (const spike of spikes.toSorted((a, b) => a.fromSeconds - b.fromSeconds))
    addTo(byPid, spike.process?.pid, spike);
  const all = new Set(spikes);
  for (const { pid, startSeconds, endSeconds = Infinity } of rows) {
    const parts: Finding[] = [];
    let toSeconds = startSeconds;
    for (const spike of byPid.get(pid) ?? []) {
      if (spike.toSeconds < startSeconds) continue;
      const isBrief = 2 * spike.toSeconds - startSeconds <= endSeconds;
      if (spike.fromSeconds > toSeconds + LONGEST_WAIT_SECONDS || !isBrief || !isLoading(spike)) break;
      parts.push(spike);
      toSeconds = Math.max(toSeconds, spike.toSeconds);
    }
    if (!parts[0]) continue;
    for (const part of parts) all.delete(part);
    all.add(startUpOf(parts, parts[0].fromSeconds, toSeconds));
  }
  return [...all];
}
