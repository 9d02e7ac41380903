import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['test/**/*.test.ts'],
    // Tests measure real CPU use, so unless told otherwise they run one at a time.
    // Most wait more than they compute, so `npm test` runs two files at once, which nearly halves its time.
    fileParallelism: false,
    // Emulated guests are some 20 times slower than the host.
    testTimeout: 120_000,
    hookTimeout: 120_000,
    // The default reporter hides why a test was skipped.
    reporters: ['verbose'],
  },
});
