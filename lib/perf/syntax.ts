import { invalidArgument } from '../common/errors.js';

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
