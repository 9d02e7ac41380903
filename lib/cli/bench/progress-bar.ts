import type { BenchProgress } from '../../bench/options.js';
import { writeError } from '../output.js';

const BAR_WIDTH = 24;
const REDRAW_MS = 100;
const PHASES = { setup: 'Setting up', warmup: 'Warming up', measuring: 'Measuring', cleanup: 'Cleaning up' };

function formatClock(seconds: number): string {
  const whole = Math.ceil(seconds);
  return `${Math.floor(whole / 60)}:${`${whole % 60}`.padStart(2, '0')}`;
}

/** It has no timer: it is drawn between runs, so that it takes no CPU from them. */
export class ProgressBar {
  #drawnAt = Number.NEGATIVE_INFINITY;
  #phase: BenchProgress['phase'] | undefined;

  update({ phase, runs, shareDone, remainingSeconds }: BenchProgress): void {
    if (phase === this.#phase && performance.now() - this.#drawnAt < REDRAW_MS) return;
    [this.#phase, this.#drawnAt] = [phase, performance.now()];
    const bar = '█'.repeat(Math.round(shareDone * BAR_WIDTH)).padEnd(BAR_WIDTH, '░');
    const left = remainingSeconds === undefined ? '' : `, ${formatClock(remainingSeconds)} left`;
    // With wrapping off, a narrow terminal cuts the line short and does not scroll.
    writeError(`\r\x1b[?7l${PHASES[phase].padEnd(11)} ${bar} ${runs} runs${left}\x1b[K\x1b[?7h`);
  }

  clear(): void {
    if (this.#phase) writeError('\r\x1b[K');
  }
}
