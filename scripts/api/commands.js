// The CLI's commands and flags, from the definitions that it parses with. Their wording is no promise, and is left out.
import { existsSync } from 'node:fs';
import { Command } from 'commander';
import { build } from 'esbuild';

async function loadProgram(source, scratch) {
  const outfile = `${scratch}/${source.replaceAll('/', '-')}.mjs`;
  await build({
    entryPoints: [source],
    outfile,
    bundle: true,
    platform: 'node',
    format: 'esm',
    packages: 'external',
  });
  let program;
  Command.prototype.parseAsync = async function () {
    program = this;
  };
  await import(outfile);
  return program;
}

function describeOption({ flags, mandatory, argChoices, defaultValue, presetArg, envVar, conflictsWith }) {
  const notes = [
    mandatory && 'required',
    argChoices && `one of ${argChoices.join('|')}`,
    defaultValue !== undefined && `default ${JSON.stringify(defaultValue)}`,
    presetArg !== undefined && `alone ${JSON.stringify(presetArg)}`,
    envVar && `or $${envVar}`,
    conflictsWith.length > 0 && `not with ${conflictsWith.join(', ')}`,
  ].filter(Boolean);
  return `  ${flags}${notes.length > 0 ? `  (${notes.join('; ')})` : ''}`;
}

function describeArgument(argument) {
  const name = argument.name() + (argument.variadic ? '...' : '');
  return argument.required ? `<${name}>` : `[${name}]`;
}

const longName = ({ long, short }) => long ?? short;
const sortedBy = (items, key) => items.toSorted((a, b) => (key(a) < key(b) ? -1 : 1));

/** A flag and its twin, as in --work-dir and --work_dir, share a line. */
function describeOptions(options) {
  const byName = new Map(options.map((option) => [longName(option), option]));
  const dashed = (option) => longName(option).replaceAll('_', '-');
  const isTwin = (option) => dashed(option) !== longName(option) && byName.has(dashed(option));
  const twinned = new Set(options.filter(isTwin).map(dashed));
  return sortedBy(options, longName)
    .filter((option) => !isTwin(option))
    .map((option) => describeOption(option) + (twinned.has(longName(option)) ? '  (also with _)' : ''));
}

function describeCommand(command, parents) {
  const names = [...parents, [command.name(), ...command.aliases()].join('|')];
  return [
    [...names, ...command.registeredArguments.map(describeArgument)].join(' '),
    ...describeOptions(command.options),
    ...sortedBy(command.commands, (each) => each.name()).flatMap((each) => describeCommand(each, names)),
  ];
}

export async function describeCommands(scratch) {
  const program = await loadProgram('lib/cli/main.ts', scratch);
  // A command that is bundled apart has its flags in a main.ts of its own.
  for (const [index, command] of program.commands.entries()) {
    const source = `lib/cli/${command.name()}/main.ts`;
    if (existsSync(source)) [program.commands[index]] = (await loadProgram(source, scratch)).commands;
  }
  return describeCommand(program, []).join('\n');
}
