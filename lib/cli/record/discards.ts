import { describeDiscards } from '../../export/wording.js';
import { formatCount } from '../../metrics/format.js';
import type { RecordingWriter } from '../../recording/writer.js';

/** What to tell the user at the end, if the output did not keep up. */
export function discardsOf(writer: RecordingWriter, path: string): string[] {
  const { discarded, discardedProcesses, discardedSamples } = writer;
  const samples = `Samples of stacks that were discarded while the output was stalled: ${formatCount(discardedSamples)}.`;
  const processes = `Processes that began and ended while the output was stalled, and have no row: ${formatCount(discardedProcesses)}.`;
  return [
    ...(discarded > 0 ? [describeDiscards(path, discarded)] : []),
    ...(discardedProcesses > 0 ? [processes] : []),
    ...(discardedSamples > 0 ? [samples] : []),
  ].map((line) => `isometer: ${line}`);
}
