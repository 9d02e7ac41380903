import type { Command } from 'commander';
import { addProfileFlags } from '../profile-flags.js';
import { collect } from '../workload-flags.js';
import type { RecordFlags } from './settings.js';

const EXAMPLES = `
Groups for --metrics:
  cpu, memory, memoryDetail, io, network, pids, faults, pressure, throttling, scheduler, pss, spec, gpu, gpuDevice
  load, perCpu, perFileSystem    the machine's load average, and each of its CPUs and file systems
  perDisk                        each disk, for the machine or a cgroup
  perInterface                   each interface of a target's network namespace
  perThread                      the same as --threads
Examples:
  isometer record --pid 4242 --interval 10ms --duration 30s -o server.arrows
  isometer record --cgroup /system.slice/nginx.service -m cpu,memory,pressure -e task-clock
  isometer record --pid 4242 --threads
  isometer record --pid 4242 --profile --duration 30s
  isometer record --host -m cpu,memory,load,perCpu,perDisk,perInterface,perFileSystem
  isometer record --all --processes --keep 10m -o flight.arrows
  isometer record --pid 4242 --profile --keep 30s --trigger 'cpu>90% for 200ms' --trigger 'memory>2G'

It stops at Ctrl-C, after --duration, or when every target has ended. Read the file with isometer report.`;

export function defineRecord(program: Command): void {
  const command = program
    .command('record')
    .description('sample processes and cgroups into a file, up to 1,000 times a second')
    .option('-o, --output <file>', 'the file to write (default: isometer-DATE-TIME.arrows)')
    .option('-f, --force', 'replace the file if it exists')
    .option('-d, --duration <time>', 'stop after this long')
    .option('--keep <time>', 'hold only the recent past: this much at least, and twice as much at most')
    .option('-q, --quiet', 'print no progress')
    .optionsGroup('Targets (repeatable):')
    .option('-p, --pid <pids>', 'a process and its descendants', collect)
    .option('--no-descendants', 'only the process itself')
    .option('--cgroup <path>', 'a cgroup, with those beneath it counted in', collect)
    .option('--under <path>', 'each cgroup beneath this one, as they come and go', collect)
    .option(
      '--gpu <gpus>',
      'a whole GPU, by index or UUID; adds gpu,gpuDevice to the default metrics',
      collect,
    )
    .option('--host', 'the machine')
    .option('-a, --all', 'the machine and each of its cgroups')
    .optionsGroup('Measuring:')
    .option('-i, --interval <time>', 'from 1ms up', '100ms')
    .option(
      '-m, --metrics <list>',
      'groups or single metrics (default: cpu,memory,io; with --pid also pids,faults)',
      collect,
    )
    .option('--threads', 'also each thread of --pid: its name, CPU time and wait for a CPU')
    .option('--processes', 'also each process, however brief: its command line, and what it used when')
    .option('--no-arguments', "leave out the processes' command lines, which can hold secrets")
    .option('-e, --events <list>', 'perf events, as perf stat takes them', collect);
  addProfileFlags(command)
    .optionsGroup('Saving incidents (with --keep):')
    .option(
      '--trigger <condition>',
      "save the time around this to a file of its own, as in 'cpu>90% for 200ms' (repeatable)",
      collect,
    )
    .option('--trigger-after <time>', 'how much to save after it (default: 5s, or --keep if that is less)')
    .option('--trigger-max-files <count>', 'delete the oldest saved files beyond this many (default: 10)')
    .option('--trigger-max-disk <size>', 'and beyond this size in all (default: 1G)')
    .addHelpText('after', EXAMPLES)
    .action(async (flags: RecordFlags) => {
      const { recordCommand } = await import('./action.js');
      await recordCommand(flags);
    });
}
