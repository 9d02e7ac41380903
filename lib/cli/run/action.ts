import { returnToOwnCgroup } from '../../cgroup/delegation.js';
import { enterDelegatedScope } from '../../cgroup/systemd-scope.js';
import { startRun } from '../../containers/run.js';
import { withStreams } from '../../launcher/inherited.js';
import { rawWords } from '../arguments.js';
import { exitStatusOf } from '../exit-status.js';
import { inheritedState } from '../inheritance.js';
import { prepareOutput, writeError } from '../output.js';
import { shareStderr } from '../shared-stderr.js';
import { type RunFlags, toRunOptions } from '../workload-flags.js';
import { SignalRelay } from './signal-relay.js';
import { formatSummary } from './summary.js';

export async function runCommand(words: string[], flags: RunFlags): Promise<void> {
  const { stdio, inherited } = withStreams(inheritedState(), ['inherit', 'inherit', 'inherit'] as const);
  shareStderr();
  const writeJson = flags.json === undefined ? undefined : prepareOutput('--json', flags.json);
  const records = flags.record !== undefined || flags.html !== undefined || flags.profile;
  const recording = records ? new (await import('./recording.js')).RunRecording(words, flags) : undefined;
  const report =
    flags.processes && !flags.quiet ? new (await import('./processes.js')).ProcessReport() : undefined;
  const options = {
    ...toRunOptions(flags),
    stdio,
    processTable: flags.processes,
    processArguments: flags.arguments,
  };
  await enterDelegatedScope(flags, [options.limits]);
  const relay = new SignalRelay();
  try {
    const setup = await recording?.setup();
    const active = await startRun(rawWords(words), options, {
      inherited,
      ...setup,
      processListeners: [...(report ? [report.listener] : []), ...(setup?.processListeners ?? [])],
    });
    recording?.begin(active.result);
    report?.begin();
    relay.deliverTo(active.container);
    const result = await active.result;
    process.exitCode = exitStatusOf(result);
    recording?.conclude(result);
    if (!flags.quiet) writeError(formatSummary(result) + (report?.format(result) ?? ''));
    if (flags.json !== undefined && result.processTable)
      (await import('./table-json.js')).writeWithTable(flags.json, result);
    else writeJson?.(`${JSON.stringify(result, null, 2)}\n`);
    await recording?.finish();
  } finally {
    await relay.close();
    await returnToOwnCgroup();
  }
}
