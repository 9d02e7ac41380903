// `report --overlay`.
import { statSync } from 'node:fs';
import { rangeWithProcesses } from '../../export/process-data.js';
import { rangeWithSamples } from '../../export/profile-data.js';
import { cutOverlay, readOverlay } from '../../recording/overlay/read.js';
import { RecordingReader } from '../../recording/reader.js';
import type { Summary } from '../../recording/summary.js';

/** The user's files, read before any output is touched. */
export async function readOverlays(paths: readonly string[], reader: RecordingReader) {
  const { header, extent } = reader;
  const overlays: Awaited<ReturnType<typeof readOverlay>>[] = [];
  for (const path of paths) overlays.push(await readOverlay(path, header));
  return {
    /** Whether a time with no zone is in doubt depends on the recording's span, so this reads it through. A pipe is left alone. */
    checkAgainst(file: string): void {
      if (!statSync(file).isFile()) return;
      const ahead = new RecordingReader(file);
      for (const _ of ahead.entries());
      ahead.close();
      const span = ahead.extent;
      if (span.fromSeconds <= span.toSeconds)
        for (const overlay of overlays) cutOverlay(overlay, header, span);
    },
    /** After the last entry. */
    cut: (summary: Summary) =>
      overlays.map((overlay) =>
        cutOverlay(overlay, header, rangeWithSamples(rangeWithProcesses(summary), summary.stacks), extent),
      ),
  };
}
