import { isatty } from 'node:tty';
import { startAgent } from '../../agent/agent.js';
import { type Configuration, loadConfiguration } from '../../agent/config/load.js';
import { FEATURES } from '../../agent/features.js';
import { createLogger, type Logger } from '../../agent/log.js';
import { StandardError } from '../../agent/standard-error.js';
import { enterDelegatedScope } from '../../cgroup/systemd-scope.js';
import { ignore } from '../../common/promises.js';
import { EXIT_OUR_FAILURE } from '../exit-status.js';
import { keepHeapSmall } from '../heap.js';
import { stopSignals } from '../signals.js';

/** Resolves with the first signal that asks for it. A second ends the process at once, which loses nothing. */
function stopRequested(): Promise<string> {
  let requested = false;
  // A hangup counts only if the log goes to a terminal.
  process.on('SIGHUP', ignore);
  return new Promise((resolve) => {
    for (const signal of stopSignals(['SIGTERM', 'SIGINT', ...(isatty(2) ? ['SIGHUP' as const] : [])])) {
      process.on(signal, () => {
        if (requested && signal !== 'SIGHUP') process.exit(EXIT_OUR_FAILURE);
        requested = true;
        resolve(signal);
      });
    }
  });
}

function warnOfExposure({ config, credentials, exposed }: Configuration, log: Logger): void {
  for (const flag of exposed)
    log.warn('every user can see this credential with ps; give it in a file', { flag });
  if (credentials.areSet && !config.tlsCert && !/^(127\.|::1$)/.test(config.ip)) {
    log.warn('credentials will cross the network unencrypted; give --tls-cert and --tls-key');
  }
}

export async function agentCommand(flags: Record<string, string>): Promise<void> {
  const configuration = await loadConfiguration(FEATURES, { flags, env: process.env });
  const stderr = new StandardError();
  const log = createLogger(configuration.config.logLevel, (line) => stderr.write(line));
  stderr.onDropped = (lines) => log.error('the log was not being read, so lines were dropped', { lines });
  process.on('uncaughtException', (error) => {
    log.error('crashed; the containers run on', { error: error?.stack ?? String(error) });
    process.exit(EXIT_OUR_FAILURE);
  });
  keepHeapSmall();
  warnOfExposure(configuration, log);
  const stopped = stopRequested();
  await enterDelegatedScope(configuration.config);
  const agent = await startAgent(configuration, FEATURES, log).finally(() => stderr.flushed());
  log.info('stopping', { signal: await stopped });
  await agent.close();
  log.info('stopped');
  await stderr.flushed();
  process.exit();
}
