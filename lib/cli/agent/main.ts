// The agent is bundled apart, so that it holds no other command's code in memory, and they do not load its.

import { type Command, Option } from 'commander';
import { allOptions } from '../../agent/config/load.js';
import type { OptionTable } from '../../agent/config/option.js';
import { kebabCase, snakeCase } from '../../agent/config/option.js';
import { FEATURES } from '../../agent/features.js';
import { runProgram } from '../program.js';
import { agentCommand } from './action.js';
import { defineAgent } from './define.js';

/** Adds every spelling of each option. Parsing fills the result with text, by the option's key. */
function addFlags(command: Command, options: OptionTable): Record<string, string> {
  const flags: Record<string, string> = {};
  const add = (key: string, option: Option, implied: string) => {
    command.addOption(option).on(`option:${option.name()}`, (text?: string | null) => {
      flags[key] = text ?? implied;
    });
  };
  add('config', new Option('--config <path>', 'a YAML or JSON file of these options'), '');
  for (const [key, { value, description, aliases = [], default: usual }] of Object.entries(options)) {
    const help = value && usual ? `${description} (default: ${usual})` : description;
    const names = new Set([key, ...aliases].flatMap((name) => [kebabCase(name), snakeCase(name)]));
    for (const name of names) {
      const option = new Option(`--${name} ${value ? `<${value}>` : '[bool]'}`, help);
      add(key, option.hideHelp(name !== kebabCase(key)), 'true');
      if (!value) add(key, new Option(`--no-${name}`).hideHelp(), 'false');
    }
  }
  return flags;
}

runProgram((program) => {
  const command = defineAgent(program);
  const flags = addFlags(command, allOptions(FEATURES));
  command.action(() => agentCommand(flags));
});
