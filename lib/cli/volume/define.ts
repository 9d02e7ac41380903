import type { Command } from 'commander';
import { addWhereabouts } from '../whereabouts.js';
import type { CreateFlags, ListFlags, VolumeFlags } from './action.js';

const LIST = ['list', 'list --role ci --json -'];
const CREATE = ['create scratch --size 10G', 'create cache --role ci --size 50G --shared'];
const DESTROY = ['destroy scratch', 'destroy cache --role ci'];

const examples = (lines: string[]) =>
  `\nExamples:\n${lines.map((line) => `  isometer volume ${line}`).join('\n')}`;

export function defineVolume(program: Command): void {
  const volume = program
    .command('volume')
    .description("list, create and destroy the agent's persistent volumes")
    .addHelpText('after', examples([...CREATE, ...LIST, ...DESTROY]));

  const list = volume
    .command('list')
    .description('list the volumes, and the tasks that use them')
    .option('--role <role>', 'only those of this role')
    .option('--json <file>', 'write JSON in place of the table; - is standard output')
    .addHelpText('after', examples(LIST));
  addWhereabouts(list).action(async (flags: ListFlags) => (await import('./action.js')).listCommand(flags));

  const create = volume
    .command('create')
    .description('reserve disk, make a volume of it, and print its directory')
    .argument('<id>', 'its name, unique within its role')
    .requiredOption('--size <size>', 'the most that it may hold, as in 10G')
    .option('--role <role>', 'the role whose tasks may use it', 'default')
    .option('--shared', 'let several tasks use it at once')
    .option('--path <path>', 'where it appears in a sandbox, unless a task says otherwise (default: its id)')
    .addHelpText('after', examples(CREATE));
  addWhereabouts(create).action(async (id: string, flags: CreateFlags) =>
    (await import('./action.js')).createCommand(id, flags),
  );

  const destroy = volume
    .command('destroy')
    .description("delete a volume's data, and give its disk back")
    .argument('<id>', 'a volume that no task is using')
    .option('--role <role>', 'its role, if several have a volume of this id')
    .addHelpText('after', examples(DESTROY));
  addWhereabouts(destroy).action(async (id: string, flags: VolumeFlags) =>
    (await import('./action.js')).destroyCommand(id, flags),
  );
}
