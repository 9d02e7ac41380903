import { baseName, printable } from '../../common/text.js';
import type { Commands } from '../../export/process-commands.js';
import { CommandShortener, commandLineOf } from '../../processes/command-lines.js';
import type { Bar } from './bars.js';

/** A program's command lines are compared with about this many of them, so the rest need never be put together. */
const MOST_PEERS = 200;
/** A command line is shortened to this, to find the file that it is about. */
const LETTERS_AROUND_FILE = 48;
const LETTERS_WITHOUT_FILE = [32, 22, 14];
const MOST_REMEMBERED = 20_000;

/** The command lines of bars, as people read them. Nothing in them reorders or breaks a line. */
export class BarLabels {
  readonly #commands: Commands;
  readonly #byProgram = new Map<string, Bar[]>();
  readonly #shorteners = new Map<string, CommandShortener>();
  readonly #remembered = new Map<string, readonly string[]>();

  constructor(bars: readonly Bar[], commands: Commands) {
    this.#commands = commands;
    for (const bar of bars)
      if (!this.#byProgram.get(bar.row.name)?.push(bar)) this.#byProgram.set(bar.row.name, [bar]);
  }

  whole(bar: Bar): string {
    return commandLineOf(this.#named(bar));
  }

  /** Keeps what differs from the other command lines of its program. */
  within(bar: Bar, letters: number): string {
    return this.#shortenerOf(bar.row.name).shorten(this.#named(bar), letters);
  }

  /** What a bar can say, longest first: a line of `letters` if those are given, and then less and less. */
  choices(bar: Bar, letters?: number): readonly string[] {
    if (this.#remembered.size > MOST_REMEMBERED) this.#remembered.clear();
    const choices =
      this.knownChoices(bar, letters) ??
      (letters ? [this.within(bar, letters), ...this.choices(bar)] : this.#briefly(bar));
    this.#remembered.set(`${bar.index} ${letters}`, choices);
    return choices;
  }

  knownChoices(bar: Bar, letters?: number): readonly string[] | undefined {
    return this.#remembered.get(`${bar.index} ${letters}`);
  }

  /** The last is the file alone, since the colour and the name of the lane give the program. */
  #briefly(bar: Bar): string[] {
    const program = printable(bar.row.name);
    // A word that was cut keeps its "…", so that a part of a path is not taken for the whole.
    const [, ...words] = this.within(bar, LETTERS_AROUND_FILE).split(/[ '"]+/);
    const file = words.find((word) => /^(?!-).*\w\.[a-z]\w*$/i.test(word));
    if (file) return [`${program} ${file}`, `${program} ${baseName(file)}`, baseName(file)];
    return [...LETTERS_WITHOUT_FILE.map((letters) => this.within(bar, letters)), program];
  }

  #named({ index, row: { name, argvTruncated } }: Bar) {
    return { name, argvTruncated, argv: this.#commands.argvAt(index) };
  }

  #shortenerOf(program: string): CommandShortener {
    let shortener = this.#shorteners.get(program);
    if (!shortener) {
      const all = this.#byProgram.get(program) ?? [];
      const step = Math.ceil(all.length / MOST_PEERS);
      shortener = new CommandShortener(all.flatMap((bar, at) => (at % step === 0 ? this.#named(bar) : [])));
      this.#shorteners.set(program, shortener);
    }
    return shortener;
  }
}
