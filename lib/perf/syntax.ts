import { invalidArgument } from '../common/errors.js';
import { CounterFlag } from '../native/perf.js';

export interface WrittenGroup {
  readonly members: readonly string[];
  readonly modifiers: string;
}

/** Splits at the commas that are outside braces and outside a PMU's slashes. */
function splitAtCommas(text: string): string[] {
  const items = [''];
  let inGroup = false;
  let inTerms = false;
  for (const character of text) {
    if (character === '/') inTerms = !inTerms;
    if (character === '{' || character === '}') inGroup = character === '{';
    if (character === ',' && !inGroup && !inTerms) items.push('');
    else items[items.length - 1] += character;
  }
  const trimmed = items.map((item) => item.trim());
  if (!trimmed.includes('')) return trimmed;
  throw invalidArgument(`perf events "${text}": a name is missing. Write them as in cycles,page-faults.`);
}

/** `a,{b,c}:u` is a group of one and a group of two. */
export function parseGroups(text: string): WrittenGroup[] {
  return splitAtCommas(text).map((item) => {
    if (!/[{}]/.test(item)) return { members: [item], modifiers: '' };
    const [, members, modifiers = ''] = /^\{([^{}]*)\}(?::(\w+))?$/.exec(item) ?? [];
    if (members !== undefined) return { members: splitAtCommas(members), modifiers };
    throw invalidArgument(
      `perf events "${item}": write a group as in {cycles,instructions}:u, with none inside it.`,
    );
  });
}

const EFFECTIVE = [...'ukhIGHDe'];

/** p, P and S shape samples and leave counts alone. W asks for a group to be split, as any is if it must be. */
export const areModifiers = (text: string) => /^[ukhIGHDepPSW]*$/.test(text);

/** The letters that change what is counted, once each and in a fixed order. */
export function parseModifiers(text: string, event: string): string {
  if (areModifiers(text)) return EFFECTIVE.filter((letter) => text.includes(letter)).join('');
  throw invalidArgument(
    `perf event "${event}": "${text}" is not a list of modifiers. Use u (user), k (kernel), or h, I, G, H, D, e.`,
  );
}

export function flagsOf(modifiers: string, kernelOnly: boolean): number {
  const has = (letter: string) => modifiers.includes(letter);
  const namesModes = has('u') || has('k') || has('h');
  return (
    (namesModes && !has('u') ? CounterFlag.excludeUser : 0) |
    (namesModes && !has('k') ? CounterFlag.excludeKernel : 0) |
    (namesModes && !has('h') ? CounterFlag.excludeHypervisor : 0) |
    (!namesModes && !kernelOnly ? CounterFlag.userModeWillDo : 0) |
    (has('I') ? CounterFlag.excludeIdle : 0) |
    (has('G') && !has('H') ? CounterFlag.excludeHost : 0) |
    (has('H') && !has('G') ? CounterFlag.excludeGuest : 0) |
    (has('D') ? CounterFlag.pinned : 0) |
    (has('e') ? CounterFlag.exclusive : 0)
  );
}
