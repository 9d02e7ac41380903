// Command lines for people to read: quoted as for a shell, and shortened so that what tells them apart stays.
import { baseName, printable, quoteCommand } from '../common/text.js';
import type { ProcessRow } from '../metrics/process-table.js';
import { Peers } from './telling-words.js';

type Named = Pick<ProcessRow, 'name' | 'argv' | 'argvTruncated'>;
type WidthOf = (text: string) => number;

const GAP = '…';
/** Shortening a word to less than this leaves nothing to read. */
const LEAST_CELLS = 8;

/** A process that sets its title, as a PostgreSQL backend does, puts all of it in the first word. */
const isTitle = ([first = '', ...rest]: readonly string[]) =>
  first.includes(' ') && !/^\.{0,2}\//.test(first) && rest.every((word) => word === '');

const wordsOf = (argv: readonly string[]) => (isTitle(argv) ? (argv[0] as string).trim().split(/ +/) : argv);

/** The whole command line. Without arguments it is the name in brackets, as in ps. */
export function commandLineOf({ name, argv, argvTruncated }: Named): string {
  if (!argv?.length) return `[${printable(name)}]`;
  const line = isTitle(argv) ? printable((argv[0] as string).trimEnd()) : quoteCommand(argv);
  return argvTruncated ? line + GAP : line;
}

function argvsByName(rows: readonly Named[]): Map<string, (readonly string[])[]> {
  const argvs = new Map<string, (readonly string[])[]>();
  for (const { name, argv } of rows)
    if (argv?.length && !argvs.get(name)?.push(argv)) argvs.set(name, [argv]);
  return argvs;
}

/** Shortens the command lines of a set of processes, each by comparison with the others of its program. */
export class CommandShortener {
  readonly #rows: readonly Named[];
  #argvs: Map<string, (readonly string[])[]> | undefined;
  readonly #peers = new Map<string, Peers>();
  readonly #widthOf: WidthOf;

  /** Give it all the rows, and not only those to be shown. `widthOf` counts a terminal's cells, where that matters. */
  constructor(rows: readonly Named[], widthOf: WidthOf = (text) => text.length) {
    this.#rows = rows;
    this.#widthOf = widthOf;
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
    for (const at of peers.rank(words)) {
      if (shown.has(at)) continue;
      const word = words[at] as string;
      const isFirst = shown.size === 1;
      shown.set(at, '');
      const room = width - this.#widthOf(join());
      if (this.#fits(show(word), room)) {
        shown.set(at, show(word));
        continue;
      }
      if (room >= (isFirst ? 2 : 2 * LEAST_CELLS))
        shown.set(at, this.#window(word, peers.focusOf(word), room, show));
      else shown.delete(at);
      break;
    }
    const line = join();
    return this.#fits(line, width) ? line : this.#window(line, 0, width, printable);
  }

  #peersOf(name: string): Peers {
    this.#argvs ??= argvsByName(this.#rows);
    const peers = this.#peers.get(name) ?? new Peers(this.#argvs.get(name)?.map(wordsOf) ?? []);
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
