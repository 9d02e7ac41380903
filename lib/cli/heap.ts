import { setFlagsFromString } from 'node:v8';

/** Left alone, V8 lets garbage double the resident memory of a command that runs for long under load. */
export function keepHeapSmall(): void {
  setFlagsFromString('--semi-space-growth-factor=1');
  setFlagsFromString('--heap-growing-percent=30');
}
