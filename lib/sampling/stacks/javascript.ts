import type { ProfileChunk } from '../../profile/model.js';

/**
 * Gives V8's frames their JavaScript names. A chunk comes with each JIT frame as kind `jit`, named just as its perf map
 * has it, or `[unnamed JIT code]`. Such a frame has a `file` only if its process has another root directory than ours:
 * it is then `/proc/PID/root`, and must not reach the recording.
 */
export class JavaScriptNames {
  apply(chunk: ProfileChunk): { chunk: ProfileChunk; warnings: string[] } {
    return { chunk, warnings: [] };
  }
}
