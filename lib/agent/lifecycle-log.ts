import type { RecoveryReport } from '../containers/checkpoints/recover.js';
import type { Containerizer } from '../containers/containerizer.js';
import type { Logger } from './log.js';

/** Commands are left out, as environments are: either may hold a secret. */
export function logContainers(containerizer: Containerizer, log: Logger): void {
  containerizer
    .on('launched', ({ id, pid }) => log.info('container launched', { id, pid }))
    .on('warning', (warning) => log.warn('containerizer warning', { warning }))
    .on('limitation', ({ id, resource, message }) =>
      log.warn('container hit a limit', { id, resource, detail: message }),
    )
    .on('terminated', ({ id, exitCode, signal, limitation, wallSeconds }) =>
      log.info('container ended', { id, exitCode, signal, limitation, wallSeconds }),
    );
}

export function logRecovery(
  { running, ended, orphans, damaged }: RecoveryReport,
  seconds: number,
  log: Logger,
): void {
  for (const { id, reason } of damaged)
    log.error('cannot recover a container; REMOVE_CONTAINER gives it up', { id, reason });
  log.info('recovered', {
    running: running.length,
    ended: ended.length,
    orphans: orphans.length,
    damaged: damaged.length,
    seconds,
  });
}
