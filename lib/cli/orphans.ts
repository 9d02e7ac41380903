import { systemBinding } from '../native/system.js';

const RETRY_MS = 10;

function reap(): void {
  if (!systemBinding().reapOrphans()) setTimeout(reap, RETRY_MS).unref();
}

/** A container's first process adopts every orphan in it, such as a health check's, and Node reaps none. */
export function reapOrphansIfInit(): void {
  if (process.pid === 1) process.on('SIGCHLD', reap);
}
