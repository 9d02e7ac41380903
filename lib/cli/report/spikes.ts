import type { Spike } from '../../profile/spike.js';
import type { Summary } from '../../recording/summary.js';

/** What `report --spikes` prints, ending in a newline. */
export function formatSpikes(_spikes: readonly Spike[], _summary: Summary): string {
  return '';
}
