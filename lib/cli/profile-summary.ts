import type { Summary } from '../recording/summary.js';

/** The top functions, and how far the profile can be trusted, as `run` and `report` print them. It ends in a newline. */
export function formatProfileSummary(_summary: Summary, _options: { top: number; width: number }): string {
  return '';
}
