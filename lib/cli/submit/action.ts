import { fstatSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { AgentClient, patiently } from '../../agent/client.js';
import { ignore } from '../../common/promises.js';
import { signalNumber } from '../../common/signals.js';
import { printable } from '../../common/text.js';
import { exitStatusOf } from '../exit-status.js';
import { prepareOutput, writeError } from '../output.js';
import { formatSummary } from '../run/summary.js';
import { unlessIgnored } from '../signals.js';
import { readHost } from '../volume/host.js';
import { claimOf, parseAmounts } from './claim.js';
import { resultOf } from './result.js';
import { Submission } from './submission.js';
import { type SubmitFlags, TaskPlan } from './task.js';

const STOPPING = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM'] as const;
/** How long a signal waits for an agent that does not answer. */
const PATIENCE_MS = 1000;

/** It does not repeat itself. */
function reporter({ quiet }: SubmitFlags): (news: string) => void {
  let last: string | undefined;
  return (news) => {
    if (!quiet && news !== last) writeError(`isometer: ${printable(news)}\n`);
    last = news;
  };
}

/** The first signal kills the task gently, and a second at once. Returns the exit status that they stand for. */
function obeySignals(submission: Submission): () => number | undefined {
  let status: number | undefined;
  for (const signal of unlessIgnored(STOPPING)) {
    process.on(signal, () => {
      // A terminal that closes sends two.
      if (signal === 'SIGHUP' && status !== undefined) return;
      const isImpatient = status !== undefined || submission.isWaiting;
      status ??= 128 + signalNumber(signal);
      if (!isImpatient) return void submission.kill().catch(ignore);
      void Promise.race([submission.abandon(), sleep(PATIENCE_MS)]).then(() => process.exit(status));
    });
  }
  for (const signal of unlessIgnored(['SIGTSTP'])) {
    process.on(signal, async () => {
      await Promise.race([submission.leaveQueue(), sleep(PATIENCE_MS)]);
      process.kill(process.pid, 'SIGSTOP');
    });
  }
  return () => status;
}

export async function submitCommand(words: string[], flags: SubmitFlags): Promise<void> {
  const writeJson = flags.json === undefined ? undefined : prepareOutput('--json', flags.json);
  const amounts = parseAmounts(flags);
  const plan = new TaskPlan(words, flags, amounts);
  const client = await AgentClient.find(flags);
  const say = reporter(flags);
  const host = await patiently(() => readHost(client), say);
  const claim = claimOf(flags, amounts, host);
  const warnings = plan.fitTo(host);
  const input = fstatSync(0);
  if (input.isFIFO() || (input.isFile() && input.size > 0))
    say('standard input is not passed on to the command');

  const submission = new Submission({ client, claim, plan, user: flags.user, say });
  const signalStatus = obeySignals(submission);
  const outcome = await submission.run().finally(() => {
    // What is left is to print. If that blocks, a signal must still end this process.
    for (const signal of unlessIgnored(STOPPING)) process.removeAllListeners(signal);
  });
  if (!outcome.termination && signalStatus()) {
    process.exitCode = signalStatus();
    return;
  }
  const result = resultOf(outcome, { command: words, limits: plan.limits, warnings });
  process.exitCode = (result.signal && signalStatus()) || exitStatusOf(result);
  if (!flags.quiet) writeError(formatSummary(result));
  writeJson?.(`${JSON.stringify(result, null, 2)}\n`);
  // The command may have ended without learning of it.
  if (outcome.outputFailure) throw new Error(outcome.outputFailure);
}
