import type { Command } from 'commander';
import type { DoctorFlags } from './action.js';

const EXAMPLES = `
Examples:
  isometer doctor
  sudo isometer doctor --cgroup-root /jobs
  isometer doctor --json | jq -e '.checks[] | select(.id == "limit.memory") | .status == "ok"'

It tries each thing, and changes no setting. The exit status is 0 whatever gaps it finds.`;

export function defineDoctor(program: Command): void {
  program
    .command('doctor')
    .description('show what this machine can measure and limit, and how to fix each gap')
    .option('--json', 'print the findings as JSON')
    .option('--cgroup-root <path>', 'try cgroups beneath this one')
    .option('--no-cgroup', 'show what works without cgroups')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: DoctorFlags) => {
      const { doctorCommand } = await import('./action.js');
      await doctorCommand(flags);
    });
}
