import { invalidArgument } from '../../common/errors.js';
import type { AgentFeature } from '../feature.js';
import { Credentials } from '../http/credentials.js';
import { type AgentConfig, CORE_OPTIONS } from './core-options.js';
import { readTextFile } from './file.js';
import { locate } from './locations.js';
import type { AgentOption, OptionTable } from './option.js';
import { kebabCase, keyOf } from './option.js';
import { resolveSettings, type Sources } from './settings.js';

export interface Configuration {
  /** It holds the features' settings too. */
  readonly config: AgentConfig;
  readonly credentials: Credentials;
  /** Flags that gave a secret. */
  readonly exposed: readonly string[];
}

export function allOptions(features: readonly AgentFeature[]): typeof CORE_OPTIONS & OptionTable {
  const options: Record<string, AgentOption> = { ...CORE_OPTIONS };
  for (const feature of features) {
    for (const [key, option] of Object.entries(feature.options)) {
      if (keyOf(options, key))
        throw new Error(`the ${feature.name} feature declares the option ${key} again`);
      options[key] = option;
    }
  }
  return { ...CORE_OPTIONS, ...options };
}

function secretFrom(direct: string | undefined, path: string | undefined, name: string): string | undefined {
  if (path === undefined) return direct;
  if (direct !== undefined) throw invalidArgument(`${name} and ${name}_file are both set. Keep one.`);
  return readTextFile(path, `${name}_file`).trim();
}

export async function loadConfiguration(
  features: readonly AgentFeature[],
  sources: Sources,
): Promise<Configuration> {
  const options = allOptions(features);
  const { token, basicAuth, ...settings } = await resolveSettings<typeof CORE_OPTIONS>(options, sources);
  const credentials = new Credentials({
    token: secretFrom(token, settings.tokenFile, 'token'),
    basicAuth: secretFrom(basicAuth, settings.basicAuthFile, 'basic_auth'),
  });
  if (settings.authenticateReads && !credentials.areSet) {
    throw invalidArgument('authenticate_reads needs a credential. Give --token-file or --basic-auth-file.');
  }
  const exposed = Object.keys(sources.flags).filter((key) => options[key]?.secret);
  return {
    config: { ...settings, ...locate(settings, sources.env) },
    credentials,
    exposed: exposed.map((key) => `--${kebabCase(key)}`),
  };
}
