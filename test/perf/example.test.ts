// The example skips on what the library reports, as a user's test would. Here only the machine may excuse it.
import { beforeEach, describe } from 'vitest';
import { need } from '../support/needs.js';

describe('examples/counters.test.js', async () => {
  beforeEach((context) => {
    need(context, context.task.name.includes('instructions') ? 'perf-hardware' : 'perf');
    Reflect.set(context, 'skip', (reason) => {
      throw new Error(`the machine can count this, but the library says: ${reason}`);
    });
  });
  await import('../../examples/counters.test.js');
});
