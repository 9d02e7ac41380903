// Command lines for people to read: quoted as for a shell, and shortened so that what tells them apart stays.
import { printable, quoteCommand } from '../common/text.js';
import type { ProcessRow } from '../metrics/process-table.js';
import { baseName } from './programs.js';

type Named = Pick<ProcessRow, 'name' | 'argv' | 'argvTruncated'>;
type WidthOf = (text: string) => number;

const GAP = '…';
/** How common a word is among a program's command lines is judged from this many of them. */
const MOST_PEERS = 200;
/** Shortening a word to less than this leaves nothing to read. */
const LEAST_CELLS = 8;
const SOURCE_FILE =
  /^[^-].*\.(?:c|cc|cpp|cxx|cu|m|mm|S|f|f90|rs|go|zig|swift|java|kt|scala|cs|hs|ml|proto|[cm]?[jt]sx?|py|rb|pl|php|sh|jar|tex|sql)$/s;
/** A name that mkstemp or mktemp made up, or a descriptor. It differs each time, and tells nothing. */
const TEMPORARY = /(?:^|\/)(?:cc|tmp\.?|rustc)(?=[a-z]*[A-Z\d_])\w{6,10}(?:\.[\w.]+)?$|\/fd\/\d+$/;
const PARTS = /[^\s/=,:;]+/g;

/** A process that sets its title, as a PostgreSQL backend does, puts all of it in the first word. */
const isTitle = ([first = '', ...rest]: readonly string[]) =>
  first.includes(' ') && !/^\.{0,2}\//.test(first) && rest.every((word) => word === '');

const wordsOf = (argv: readonly string[]) => (isTitle(argv) ? (argv[0] as string).trim().split(/ +/) : argv);
const stemOf = (word: string) => baseName(word).replace(/(?<=.)\..*/s, '');

/** The whole command line. Without arguments it is the name in brackets, as in ps. */
export function commandLineOf({ name, argv, argvTruncated }: Named): string {
  if (!argv?.length) return `[${printable(name)}]`;
  const line = isTitle(argv) ? printable((argv[0] as string).trimEnd()) : quoteCommand(argv);
  return argvTruncated ? line + GAP : line;
}

/** In how many of a program's command lines each word, and each part of a word, is found. */
class Peers {
  readonly count: number;
  readonly #words = new Map<string, number>();
  readonly #parts = new Map<string, number>();

  constructor(all: readonly (readonly string[])[]) {
    this.count = Math.min(all.length, MOST_PEERS);
    for (let peer = 0; peer < this.count; peer++) {
      const words = wordsOf(all[Math.floor((peer * all.length) / this.count)] ?? []);
      for (const word of new Set(words)) this.#words.set(word, this.withWord(word) + 1);
      for (const part of new Set(words.join(' ').match(PARTS)))
        this.#parts.set(part, this.withPart(part) + 1);
    }
  }

  withWord(word: string): number {
    return this.#words.get(word) ?? 0;
  }

  withPart(part: string): number {
    return this.#parts.get(part) ?? 0;
  }
}

/** Where the most telling part of a word ends: the rarest, then a source file, then the last of a path. */
function focusOf(word: string, peers: Peers): number {
  const isPath = word.includes('/') && !/\s/.test(word);
  let best = { end: 0, rank: Number.POSITIVE_INFINITY };
  for (const { 0: part, index } of word.matchAll(PARTS)) {
    if (TEMPORARY.test(part)) continue;
    const rank = 2 * Math.max(peers.withPart(part), 1) - (SOURCE_FILE.test(part) ? 1 : 0);
    if (rank < best.rank || (rank === best.rank && isPath)) best = { end: index + part.length, rank };
  }
  return best.end;
}

/** The indexes of the words that are worth showing, the most telling first. */
function rankWords(words: readonly string[], peers: Peers): number[] {
  const isOperand = (at: number) => !words[at]?.startsWith('-');
  const firstOption = words.findIndex((_, at) => !isOperand(at));
  const kindOf = (word: string, at: number) => {
    if (SOURCE_FILE.test(word) && words[at - 1] !== '-dumpbase') return 0;
    if (words[at - 1] === '-o') return 1;
    // These are subcommands and scripts, as in "git gc" and "python -m pytest".
    return firstOption < 0 || at < firstOption || words[at - 1] === '-m' ? 2 : 3;
  };
  const all = words
    .map((word, at) => ({ word, at, kind: kindOf(word, at), peers: Math.max(peers.withWord(word), 1) }))
    .slice(1);
  const lasting = all.filter(({ word }) => !TEMPORARY.test(word));
  const differing = lasting.filter((word) => word.peers < peers.count);
  // An input or an output names a step even if it is not quite the rarest word.
  differing.sort(
    (one, other) =>
      Math.min(one.kind, 2) - Math.min(other.kind, 2) || one.peers - other.peers || one.kind - other.kind,
  );
  const shared = lasting.filter(
    (word) => word.peers >= peers.count && (word.kind < 3 || differing.length === 0),
  );
  shared.sort((one, other) => one.kind - other.kind);

  // "-MF main.d -o main.o" adds nothing to "main.c", unless it is what tells two compiles of that file apart.
  const peersOfStem = new Map<string, number>();
  const isNew = ({ word, peers }: (typeof all)[number]) => {
    const stem = stemOf(word);
    if (peers >= (peersOfStem.get(stem) ?? Number.POSITIVE_INFINITY)) return false;
    if (word.includes('.')) peersOfStem.set(stem, peers);
    return true;
  };
  const ranked = [...differing, ...shared].filter(isNew);
  return (ranked.length > 0 ? ranked : all).flatMap(({ at, kind }) =>
    // An option's value is shown with the option.
    kind > 0 && isOperand(at) && /^-[^=]*$/.test(words[at - 1] ?? '') ? [at, at - 1] : [at],
  );
}

/** Shortens the command lines of a set of processes, each by comparison with the others of its program. */
export class CommandShortener {
  readonly #argvs = new Map<string, (readonly string[])[]>();
  readonly #peers = new Map<string, Peers>();
  readonly #widthOf: WidthOf;

  /** Give it all the rows, and not only those to be shown. `widthOf` counts a terminal's cells, where that matters. */
  constructor(rows: Iterable<Named>, widthOf: WidthOf = (text) => text.length) {
    this.#widthOf = widthOf;
    for (const { name, argv } of rows)
      if (argv?.length && !this.#argvs.get(name)?.push(argv)) this.#argvs.set(name, [argv]);
  }

  /** At most `width` wide, with nothing that a terminal would act on. "…" stands for what is left out. */
  shorten(row: Named, width: number): string {
    const whole = commandLineOf(row);
    if (this.#fits(whole, width)) return whole;
    if (!row.argv?.length) return this.#window(whole, 0, width, printable);

    const show = isTitle(row.argv) ? printable : (word: string) => quoteCommand([word]);
    const [path = '', ...rest] = wordsOf(row.argv);
    const words = [baseName(path) || path, ...rest];
    const tail = row.argvTruncated ? GAP : '';
    const withoutDirectory = words.map(show).join(' ') + tail;
    if (this.#fits(withoutDirectory, width)) return withoutDirectory;

    const programWidth = rest.length > 0 ? Math.max(width >> 1, Math.min(width - 2, LEAST_CELLS)) : width;
    const shown = new Map([[0, this.#window(words[0] as string, 0, programWidth, show)]]);
    const join = () => {
      const kept = [...shown].sort(([one], [other]) => one - other);
      const isLast = (at: number) => at === words.length - 1 && !tail;
      return kept.map(([at, text]) => (shown.has(at + 1) || isLast(at) ? text : `${text} ${GAP}`)).join(' ');
    };
    const peers = this.#peersOf(row.name);
    for (const at of rankWords(words, peers)) {
      if (shown.has(at)) continue;
      const word = words[at] as string;
      const isFirst = shown.size === 1;
      const room = width - this.#widthOf(shown.set(at, '') && join());
      if (this.#fits(show(word), room)) {
        shown.set(at, show(word));
        continue;
      }
      if (room >= (isFirst ? 2 : 2 * LEAST_CELLS))
        shown.set(at, this.#window(word, focusOf(word, peers), room, show));
      else shown.delete(at);
      break;
    }
    const line = join();
    return this.#fits(line, width) ? line : this.#window(line, 0, width, printable);
  }

  #peersOf(name: string): Peers {
    const peers = this.#peers.get(name) ?? new Peers(this.#argvs.get(name) ?? []);
    this.#peers.set(name, peers);
    return peers;
  }

  /** The first test spares measuring a long text, and bounds one made of marks that have no width. */
  #fits(text: string, width: number): boolean {
    return text.length <= 4 * width && this.#widthOf(text) <= width;
  }

  /** As much of a word as fits, up to `focus` at least. It is cut before it is escaped, so no escape is split. */
  #window(word: string, focus: number, width: number, show: (word: string) => string): string {
    const isPlain = show(word) === word;
    const before = [...word.slice(0, focus)];
    const characters = [...before, ...word.slice(focus)];
    const render = (length: number) => {
      const from = Math.max(before.length - length, 0);
      const kept = characters.slice(from, from + length).join('');
      const text = (from > 0 ? GAP : '') + kept + (from + length < characters.length ? GAP : '');
      return isPlain ? text : show(text);
    };
    for (let length = Math.min(characters.length, width); length > 0; length--) {
      const text = render(length);
      if (this.#fits(text, width)) return text;
    }
    return width > 0 ? GAP : '';
  }
}
