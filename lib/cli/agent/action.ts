import type { Command } from 'commander';
import { startAgent } from '../../agent/agent.js';
import { allOptions, loadConfiguration } from '../../agent/config/load.js';
import { FEATURES } from '../../agent/features.js';
import { createLogger } from '../../agent/log.js';
import { writeError } from '../output.js';
import { addFlags } from './flags.js';

async function runAgent(flags: Record<string, string>): Promise<void> {
  const configuration = await loadConfiguration(FEATURES, { flags, env: process.env });
  const log = createLogger(configuration.config.logLevel, writeError);
  const stopped = new Promise<string>((resolve) => {
    for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, resolve);
  });
  const agent = await startAgent(configuration, FEATURES, log);
  log.info('stopping', { signal: await stopped });
  await agent.close();
  log.info('stopped');
  process.exit();
}

export function completeAgentCommand(command: Command): void {
  const flags = addFlags(command, allOptions(FEATURES));
  command.action(() => runAgent(flags));
}
