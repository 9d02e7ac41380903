import { printable } from '../../common/text.js';
import type { Commands } from '../../export/process-commands.js';
import { formatCount } from '../../metrics/format.js';
import { element } from '../dom.js';
import type { Bar } from './bars.js';

/** The word that finds failures. */
export const FAILED = 'is:failed';

/** The word that finds one program's processes, and not those that only mention it. */
export const programTerm = (program: string) => `program:${printable(program).replace(/[\s'"]/g, '_')}`;

export interface SearchListener {
  /** It gets a 1 or a 0 for each bar, or nothing when the search is cleared. */
  onMatches(matches: Uint8Array | undefined): void;
  onStep(bar: Bar): void;
}

/** Each word must be a process's pid, or be in its command line or its name, in any case. */
function find(query: string, bars: readonly Bar[], commands: Commands): Bar[] | undefined {
  // Quotes are left out, so that a command line can be pasted.
  const terms = query.toLowerCase().match(/[^\s'"]+/g);
  return terms?.reduce((found, term) => {
    if (term === FAILED) return found.filter(({ hasFailed }) => hasFailed);
    if (term.startsWith('program:'))
      return found.filter(({ row }) => programTerm(row.name).toLowerCase() === term);
    const isInCommand = commands.finderOf(term);
    const pid = /^\d+$/.test(term) ? Number(term) : Number.NaN;
    return found.filter(
      ({ index, row }) => row.pid === pid || isInCommand(index) || row.name.toLowerCase().includes(term),
    );
  }, bars as Bar[]);
}

export function search(bars: readonly Bar[], commands: Commands, listener: SearchListener) {
  const input = element('input', {
    type: 'search',
    placeholder: 'Command, name or pid',
    ariaLabel: 'Search processes',
    spellcheck: false,
    oninput: () => update(),
    onkeydown: (event) => void (event.key === 'Enter' && step(event.shiftKey ? -1 : 1)),
  });
  const count = element('output', { className: 'muted', ariaLabel: 'Matches' });
  const buttons = [
    element('button', { ariaLabel: 'Previous match', title: 'Shift+Enter', onclick: () => step(-1) }, '‹'),
    element('button', { ariaLabel: 'Next match', title: 'Enter', onclick: () => step(1) }, '›'),
  ];
  let found: Bar[] = [];
  let current = -1;

  function update(): void {
    const matching = find(input.value, bars, commands);
    found = matching?.sort((a, b) => a.row.startSeconds - b.row.startSeconds) ?? [];
    current = -1;
    const matches = matching && new Uint8Array(bars.length);
    if (matches) for (const { index } of found) matches[index] = 1;
    count.textContent = matching
      ? `${formatCount(found.length)} ${found.length === 1 ? 'match' : 'matches'}`
      : '';
    for (const button of buttons) button.disabled = found.length === 0;
    listener.onMatches(matches);
  }

  function step(by: 1 | -1): void {
    if (found.length === 0) return;
    current = (Math.max(current, by > 0 ? -1 : 0) + by + found.length) % found.length;
    count.textContent = `${formatCount(current + 1)} of ${formatCount(found.length)}`;
    listener.onStep(found[current] as Bar);
  }

  for (const button of buttons) button.disabled = true;
  return {
    node: element('div', { className: 'search', role: 'search' }, count, input, ...buttons),
    /** Searches as if `query` had been typed. */
    ask(query: string): void {
      input.value = query;
      input.focus({ preventScroll: true });
      update();
    },
    step,
  };
}
