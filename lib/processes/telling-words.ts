// Which words of a command line tell it from the other command lines of its program.

/** A program's command lines are compared with this many of them, evenly spread. */
const MOST_PEERS = 2000;
const SOURCE_FILE =
  /^[^-].*\.(?:c|cc|cpp|cxx|cu|m|mm|S|f|f90|rs|go|zig|swift|java|kt|scala|cs|hs|ml|proto|tex)$/s;
const SCRIPT = /^[^-].*\.(?:[cm]?[jt]sx?|py|rb|pl|php|lua|sh|jar|sql)$/s;
/** A name that mkstemp or mktemp made up, or a descriptor. It differs each time, and tells nothing. */
const TEMPORARY = /(?:^|\/)(?:cc|tmp\.?|rustc)(?=[a-z]*[A-Z\d_])\w{6,10}(?:\.[\w.]+)?$|\/fd\/\d+$/;
const PARTS = /[^\s/=,:;]+/g;

/** What a word is to its command, from the most telling to the least. */
const [INPUT, OUTPUT, SUBCOMMAND, OTHER] = [0, 1, 2, 3];

interface Word {
  readonly at: number;
  readonly text: string;
  readonly role: number;
  /** The peers that have it too. */
  readonly peers: ReadonlySet<number>;
}

const isOption = (word = '') => word.startsWith('-');
const rarity = ({ peers }: Word) => Math.max(peers.size, 1);

/** The command lines of one program. */
export class Peers {
  readonly #lines: (readonly string[])[];
  readonly #withWord = new Map<string, Set<number>>();
  #countOfPart: Map<string, number> | undefined;

  constructor(all: readonly (readonly string[])[]) {
    const length = Math.min(all.length, MOST_PEERS);
    this.#lines = Array.from({ length }, (_, peer) => all[Math.floor((peer * all.length) / length)] ?? []);
    this.#lines.forEach((words, peer) => {
      for (const word of words)
        if (!this.#withWord.get(word)?.add(peer)) this.#withWord.set(word, new Set([peer]));
    });
  }

  /** The indexes of the words that are worth showing after the program, the most telling first. */
  rank(line: readonly string[]): number[] {
    const all = this.#wordsOf(line);
    const lasting = all.filter(({ text }) => !TEMPORARY.test(text));
    const isShared = ({ peers }: Word) => peers.size >= this.#lines.length;
    // An input or an output names a step even if it is not quite the rarest word.
    const differing = lasting
      .filter((word) => !isShared(word))
      .sort(
        (one, other) =>
          Math.min(one.role, SUBCOMMAND) - Math.min(other.role, SUBCOMMAND) ||
          rarity(one) - rarity(other) ||
          one.role - other.role,
      );
    const shared = lasting.filter(isShared).sort((one, other) => one.role - other.role);

    // A step of a build is known by its file, and any more of its flags than it takes to tell it apart are noise.
    const isBuildStep = lasting.some(
      ({ text, role }) => role === OUTPUT || (role === INPUT && SOURCE_FILE.test(text)),
    );
    const ranked = isBuildStep
      ? [...distinguishing(differing), ...shared.filter(({ role }) => role < OTHER)]
      : [...differing, ...shared.filter(({ role }) => role < OTHER || differing.length === 0)];
    return (ranked.length > 0 ? ranked : all).flatMap(({ at, text, role }) => {
      const isValue = role !== INPUT && !isOption(text) && /^-[^=]*$/.test(line[at - 1] ?? '');
      return isValue ? [at, at - 1] : [at];
    });
  }

  /** Where the most telling part of a word ends: the rarest, then a source file, then the last of a path. */
  focusOf(word: string): number {
    const countOfPart = this.#countOfPart ?? this.#countParts();
    const isPath = word.includes('/') && !/\s/.test(word);
    let best = { end: 0, rank: Number.POSITIVE_INFINITY };
    for (const { 0: part, index } of word.matchAll(PARTS)) {
      if (TEMPORARY.test(part)) continue;
      const rank = 2 * (countOfPart.get(part) ?? 1) - (SOURCE_FILE.test(part) || SCRIPT.test(part) ? 1 : 0);
      if (rank < best.rank || (rank === best.rank && isPath)) best = { end: index + part.length, rank };
    }
    return best.end;
  }

  #countParts(): Map<string, number> {
    const counts = new Map<string, number>();
    for (const [word, peers] of this.#withWord)
      for (const part of new Set(word.match(PARTS)))
        counts.set(part, Math.min((counts.get(part) ?? 0) + peers.size, this.#lines.length));
    this.#countOfPart = counts;
    return counts;
  }

  #wordsOf(line: readonly string[]): Word[] {
    const firstOption = line.findIndex((word) => isOption(word));
    const roleOf = (text: string, at: number) => {
      // GCC repeats the source file's name after -dumpbase.
      if ((SOURCE_FILE.test(text) || SCRIPT.test(text)) && line[at - 1] !== '-dumpbase') return INPUT;
      if (line[at - 1] === '-o') return OUTPUT;
      // As in "git gc" and "python -m pytest". A linker's -m comes later.
      return firstOption < 0 || at < firstOption || (at === 2 && line[1] === '-m') ? SUBCOMMAND : OTHER;
    };
    return line
      .map((text, at) => ({
        at,
        text,
        role: roleOf(text, at),
        peers: this.#withWord.get(text) ?? new Set<number>(),
      }))
      .slice(1);
  }
}

/** The inputs, and each other word that rules out a peer which has all the words before it. */
function distinguishing(words: readonly Word[]): Word[] {
  let alike: number[] | undefined;
  return words.filter(({ role, peers }) => {
    const before = alike?.length;
    alike = (alike ?? [...peers]).filter((peer) => peers.has(peer));
    return role === INPUT || alike.length !== before;
  });
}
