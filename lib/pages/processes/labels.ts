import { printable } from '../../common/text.js';
import type { Commands } from '../../export/process-commands.js';
import { CommandShortener, commandLineOf } from '../../processes/command-lines.js';
import { baseName } from '../../processes/programs.js';
import type { Bar } from './bars.js';

/** A program's command lines are compared with about this many of them, so the rest need never be put together. */
const MOST_PEERS = 200;
/** A command line is shortened to this, to find the file that it is about. */
const LETTERS_AROUND_FILE = 48;
const LETTERS_WITHOUT_FILE = 16;
const MOST_REMEMBERED = 20_000;

/** The command lines of bars, as people read them. Nothing in them reorders or breaks a line. */
export class BarLabels {
  readonly #commands: Commands;
  readonly #byProgram = new Map<string, Bar[]>();
  readonly #shorteners = new Map<string, CommandShortener>();
  readonly #remembered = new Map<string, string>();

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
    const key = `${bar.index} ${letters}`;
    if (this.#remembered.size > MOST_REMEMBERED) this.#remembered.clear();
    const label =
      this.#remembered.get(key) ?? this.#shortenerOf(bar.row.name).shorten(this.#named(bar), letters);
    this.#remembered.set(key, label);
    return label;
  }

  /** For a narrow bar, longest first. The last is the file alone, since the colour and the lane give the program. */
  briefly(bar: Bar): string[] {
    const program = printable(bar.row.name);
    const [, ...words] = this.within(bar, LETTERS_AROUND_FILE).split(/[ '"…]+/);
    const file = words.find((word) => /^(?!-).*\w\.[a-z]\w*$/i.test(word));
    return file
      ? [`${program} ${baseName(file)}`, baseName(file)]
      : [this.within(bar, LETTERS_WITHOUT_FILE), program];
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
