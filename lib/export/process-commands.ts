// The command lines of a page. Those of a build differ in a few words, so each is stored as changes to an earlier one.
// Browsers load this too.

/** `sh -c` takes a whole command as one argument. Such a one is cut at its spaces, and stands between two of these. */
const QUOTE = '\0';
/** A line that differs from its model in more than this share of its words becomes a model itself. */
const MOST_CHANGED = 0.25;

export interface PackedCommands {
  /** Each distinct word once. */
  readonly words: readonly string[];
  /** Lines in full, as the numbers of their words. */
  readonly models: readonly (readonly number[])[];
  /** For each line: the number of its model, and then pairs of a place in that and the word that goes there. */
  readonly lines: readonly (readonly number[] | null)[];
}

function wordsOf(argv: readonly string[]): string[] {
  const words: string[] = [];
  for (const argument of argv) {
    if (argument.includes(' ')) words.push(QUOTE, ...argument.split(' '), QUOTE);
    else words.push(argument);
  }
  return words;
}

function argvOf(words: readonly string[]): string[] {
  const argv: string[] = [];
  for (let at = 0; at < words.length; at++) {
    const end = words[at] === QUOTE ? words.indexOf(QUOTE, at + 1) : -1;
    argv.push(end < 0 ? (words[at] as string) : words.slice(at + 1, end).join(' '));
    at = Math.max(at, end);
  }
  return argv;
}

export function packCommands(commands: readonly (readonly string[] | undefined)[]): PackedCommands {
  const numbers = new Map<string, number>();
  const numberOf = (word: string) => numbers.get(word) ?? numbers.set(word, numbers.size).size - 1;
  const models: number[][] = [];
  /** The last model of each program and length. */
  const latest = new Map<string, { number: number; words: string[] }>();
  const lines = commands.map((argv) => {
    if (!argv) return null;
    const words = wordsOf(argv);
    const shape = `${words.length} ${argv[0]}`;
    const model = latest.get(shape);
    const changed: number[] = [];
    for (let place = 0; place < words.length; place++)
      if (words[place] !== model?.words[place]) changed.push(place);
    if (model && changed.length <= words.length * MOST_CHANGED)
      return [model.number, ...changed.flatMap((place) => [place, numberOf(words[place] as string)])];
    latest.set(shape, { number: models.length, words });
    return [models.push(words.map(numberOf)) - 1];
  });
  return { words: [...numbers.keys()], models, lines };
}

/** Puts a line together only when it is asked for, and searches without doing so. */
export class Commands {
  readonly #packed: PackedCommands;
  #lowerCase: string[] | undefined;

  constructor(packed: PackedCommands) {
    this.#packed = packed;
  }

  argvAt(index: number): string[] | undefined {
    const { words, models, lines } = this.#packed;
    const line = lines[index];
    if (!line) return undefined;
    const numbers = [...(models[line[0] as number] as number[])];
    for (let at = 1; at < line.length; at += 2) numbers[line[at] as number] = line[at + 1] as number;
    return argvOf(numbers.map((number) => words[number] as string));
  }

  /** Says whether the line at an index holds `term`, which is in lower case and has no space. */
  finderOf(term: string): (index: number) => boolean {
    const { words, models, lines } = this.#packed;
    this.#lowerCase ??= words.map((word) => word.toLowerCase());
    const found = Uint8Array.from(this.#lowerCase, (word) => Number(word.includes(term)));
    const hitsIn = (word: number | undefined) => found[word as number] as number;
    const modelHits = models.map((model) => model.reduce((sum, word) => sum + hitsIn(word), 0));
    return (index) => {
      const line = lines[index];
      if (!line) return false;
      const model = models[line[0] as number] as number[];
      let hits = modelHits[line[0] as number] as number;
      for (let at = 1; at < line.length; at += 2)
        hits += hitsIn(line[at + 1]) - hitsIn(model[line[at] as number]);
      return hits > 0;
    };
  }
}
