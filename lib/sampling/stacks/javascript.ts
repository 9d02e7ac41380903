import { frameKeyOf, Interned, StackTree } from '../../profile/builder.js';
import type { Frame, ProfileChunk, ProfiledThread } from '../../profile/model.js';
import { joinEvidence, NamingAdvice, type NamingEvidence, NO_EVIDENCE } from './javascript-advice.js';
import { parseV8Entry } from './javascript-entries.js';
import { SourceMaps } from './javascript-sources.js';

const UNNAMED = '[unnamed JIT code]';
const UNNAMED_INTERPRETED: Frame = { name: '[interpreted JavaScript]', kind: 'jit' };
const REGULAR_EXPRESSION: Frame = { name: '[regular expression]', kind: 'javascript' };
/** V8's own generated code, as Node's symbols name it and as its perf map does. */
const BUILTIN = /^(?:Builtins_|Builtin:|BytecodeHandler:)(.*)/;
/** Each interpreted function has a frame of this builtin, unless V8 was told to give it a copy with its name. */
const INTERPRETER = /^InterpreterEntryTrampoline/;
/** A frame has no column. Beyond this one, the script is minified and its line does not tell its functions apart. */
const WIDEST_LINE = 200;

interface Reading {
  readonly frame: Frame;
  readonly evidence: NamingEvidence;
  readonly isBuiltin?: boolean;
}

/**
 * Gives V8's frames their JavaScript names. A chunk comes with each JIT frame as kind `jit`, named just as its perf map
 * has it, or `[unnamed JIT code]`. Such a frame has a `file` only if its process has another root directory than ours:
 * it is then `/proc/PID/root`, and must not reach the recording.
 *
 * V8's builtins are left out, so that their time is that of the function for which they work. The optimizer inlines
 * most of them anyway, and a function would otherwise look different in each tier.
 */
export class JavaScriptNames {
  readonly #warnings: string[] = [];
  readonly #sourceMaps = new SourceMaps((message) => this.#warnings.push(message));
  readonly #advice = new NamingAdvice();

  apply(chunk: ProfileChunk): { chunk: ProfileChunk; warnings: string[] } {
    if (!chunk.frames.some(({ kind, name }) => kind === 'jit' || BUILTIN.test(name)))
      return { chunk, warnings: [] };
    const readings = chunk.frames.map((frame) => this.#read(frame));
    const frames = new Interned<Frame>();
    const stacks = new StackTree();
    const add = (caller: number, frame: Frame) =>
      stacks.indexOf(caller, frames.indexOf(frameKeyOf(frame), frame));
    // These two are by the chunk's own stacks.
    const renamed: number[] = [];
    const evidence: NamingEvidence[] = [];
    for (const [stack, caller] of chunk.callers.entries()) {
      const reading = readings[chunk.leaves[stack] as number] as Reading;
      const [newCaller, above] = [renamed[caller] ?? -1, evidence[caller] ?? NO_EVIDENCE];
      const callerName = chunk.frames[chunk.leaves[caller] ?? -1]?.name ?? '';
      // With --perf-basic-prof-only-functions, compiled patterns are the one kind of code that the map leaves out.
      const isPattern =
        reading.frame.name === UNNAMED && above.isV8 && above.named > 0 && callerName.includes('RegExp');
      const isHidden =
        reading.isBuiltin && (frames.items[stacks.leaves[newCaller] ?? -1]?.kind ?? 'mark') !== 'mark';
      renamed.push(isHidden ? newCaller : add(newCaller, isPattern ? REGULAR_EXPRESSION : reading.frame));
      evidence.push(
        isPattern || reading.evidence === NO_EVIDENCE ? above : joinEvidence(above, reading.evidence),
      );
    }
    for (const [sample, stack] of chunk.sampleStacks.entries()) {
      const thread = chunk.threads[chunk.sampleThreads[sample] as number] as ProfiledThread;
      const advice = this.#advice.add(thread, evidence[stack] as NamingEvidence);
      if (advice) this.#warnings.push(advice);
    }
    const { leaves, callers } = stacks;
    const sampleStacks = chunk.sampleStacks.map((stack) => renamed[stack] as number);
    return {
      chunk: { ...chunk, frames: frames.items, leaves, callers, sampleStacks },
      warnings: this.#warnings.splice(0),
    };
  }

  #read(given: Frame): Reading {
    const { name, kind, file: root } = given;
    const frame = kind === 'jit' ? { name, kind } : given;
    const builtin = BUILTIN.exec(name)?.[1];
    if (builtin !== undefined && INTERPRETER.test(builtin))
      return { frame: UNNAMED_INTERPRETED, evidence: { ...NO_EVIDENCE, isV8: true, hidesInterpreted: true } };
    if (builtin !== undefined) return { frame, evidence: { ...NO_EVIDENCE, isV8: true }, isBuiltin: true };
    if (kind !== 'jit') return { frame, evidence: NO_EVIDENCE };
    if (name === UNNAMED) return { frame, evidence: { ...NO_EVIDENCE, unnamed: 1 } };
    const found = parseV8Entry(name);
    if (!found) return { frame, evidence: { ...NO_EVIDENCE, named: 1 } };
    const { name: own, file, line, column = 0 } = this.#sourceMaps.originOf(found, root) ?? found;
    const shown = (own || '(anonymous)') + (column > WIDEST_LINE ? ` (column ${column})` : '');
    return {
      frame: { name: shown, kind: 'javascript', file, line },
      evidence: { ...NO_EVIDENCE, named: 1, isV8: true, namesInterpreted: found.isInterpreted === true },
    };
  }
}
