import { invalidArgument } from '../../common/errors.js';
import type { GivenValue, OptionTable, OptionValues } from './option.js';
import { kebabCase, variableOf } from './option.js';

export interface Sources {
  /** By the option's key. `config` names the file. */
  readonly flags: Readonly<Record<string, string | undefined>>;
  readonly env: NodeJS.ProcessEnv;
}

/** A flag beats a variable, which beats the file, which beats the default. An empty variable is unset. */
export async function resolveSettings<Options extends OptionTable>(
  options: Options,
  { flags, env }: Sources,
  { ignoreUnknown = false } = {},
): Promise<OptionValues<Options>> {
  const path = flags.config ?? (env.ISOMETER_CONFIG || undefined);
  const file =
    path === undefined
      ? undefined
      : await (await import('./file.js')).readConfigFile(path, options, ignoreUnknown);
  const entries = Object.entries(options).map(([key, option]) => {
    const flag = `--${kebabCase(key)}`;
    if (flags[key] === '') throw invalidArgument(`${flag} is empty. Give a value, or leave it out.`);
    const candidates = [
      { text: flags[key], name: flag },
      ...[key, ...(option.aliases ?? [])].map(variableOf).map((name) => ({ text: env[name], name })),
      file?.get(key),
      { text: option.default, name: flag },
    ];
    const given = candidates.find((candidate): candidate is GivenValue => Boolean(candidate?.text));
    return [key, given && option.parse(given.text, given.name)];
  });
  return Object.fromEntries(entries);
}
