import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { invalidArgument } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import { LONGEST_TIMER_MS } from '../../common/time.js';
import { parseDuration, parseSize } from '../../metrics/units.js';
import { parseNumber } from '../../resources/quantities.js';

/** One setting, which a flag, a variable and the file can each give. */
export interface AgentOption<Value = unknown> {
  readonly description: string;
  /** What help calls its value, such as `path`. Without one it is a switch. */
  readonly value?: string;
  /** As a user would type it. Without one, the setting can be undefined. */
  readonly default?: string;
  /** Other names for it, in camelCase. */
  readonly aliases?: readonly string[];
  /** Giving it as a flag earns a warning, since `ps` shows flags. Its `parse` must not quote it. */
  readonly secret?: boolean;
  /** It is a path, so in a file it is relative to that file. */
  readonly isPath?: boolean;
  /**
   * A file's number or boolean comes as text, its list of those joined by commas, and anything deeper as JSON.
   * `name` says where it was given, for errors.
   */
  parse(text: string, name: string): Value;
}

export type OptionTable = Readonly<Record<string, AgentOption>>;

export type OptionValues<Options extends OptionTable> = {
  readonly [Key in keyof Options]:
    | ReturnType<Options[Key]['parse']>
    | (Options[Key] extends { default: string } ? never : undefined);
};

type Kind<Value> = Omit<AgentOption<Value>, 'description' | 'default'>;

// The kinds of option. Spread one: { ...duration(), description: '...', default: '5s' }.

export const text = (value: string): Kind<string> => ({ value, parse: (given) => given });

export const path = (): Kind<string> => ({
  value: 'path',
  isPath: true,
  parse(given, name) {
    const absolute = resolve(given);
    // Node puts this in place of bytes that are not UTF-8, in a variable or in the current directory's name.
    if (!absolute.includes('\ufffd') || existsSync(absolute)) return absolute;
    throw invalidArgument(
      `${name}: ${absolute} is not UTF-8. Rename it, or give the full path of a link to it.`,
    );
  },
});

export const list = (value: string): Kind<string[]> => ({
  value,
  parse: (given) => given.split(/[\s,]+/).filter(Boolean),
});

export const integer = (from: number, to: number): Kind<number> => ({
  value: 'number',
  parse: (given, name) => parseNumber(given, name, { from, to, whole: true }),
});

/** In bytes. */
export const size = (): Kind<number> => ({ value: 'size', parse: parseSize });

/** In milliseconds. By default it fits a timer. */
export const duration = ({ fromMs = 1, toMs = LONGEST_TIMER_MS } = {}): Kind<number> => ({
  value: 'duration',
  parse(given, name) {
    const milliseconds = parseDuration(given, name);
    if (milliseconds >= fromMs && milliseconds <= toMs) return milliseconds;
    const bound = milliseconds < fromMs ? `least ${fromMs}ms` : `most ${toMs / 1000}s`;
    throw invalidArgument(`${name}: "${given}" is out of range. Give at ${bound}.`);
  },
});

export const choice = <const Choice extends string>(choices: readonly Choice[]): Kind<Choice> => ({
  value: choices.join('|'),
  parse(given, name) {
    const chosen = choices.find((each) => each === given.toLowerCase());
    if (chosen) return chosen;
    throw invalidArgument(
      `${name}: "${given}" is not one of ${choices.join(', ')}.${didYouMean(given, choices)}`,
    );
  },
});

/** `--x` or `--x=true`; `--no-x` or `--x=false`. */
export const toggle = (): Kind<boolean> => ({
  parse(given, name) {
    if (/^(true|yes|on|1)$/i.test(given)) return true;
    if (/^(false|no|off|0)$/i.test(given)) return false;
    throw invalidArgument(`${name}: "${given}" is neither true nor false.`);
  },
});

/** A value as it was typed, and where. */
export interface GivenValue {
  readonly text: string;
  readonly name: string;
}

export const kebabCase = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
export const snakeCase = (key: string) => kebabCase(key).replaceAll('-', '_');
export const variableOf = (key: string) => `ISOMETER_${snakeCase(key).toUpperCase()}`;

/** `work_dir`, `work-dir` and `workDir` are one name. */
const fold = (name: string) => name.replace(/[-_\s]/g, '').toLowerCase();

/** The key of the option that goes by this name, in any spelling. */
export function keyOf(options: OptionTable, name: string): string | undefined {
  const isNamed = (key: string) => [key, ...(options[key]?.aliases ?? [])].map(fold).includes(fold(name));
  return Object.keys(options).find(isNamed);
}
