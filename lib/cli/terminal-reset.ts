import { closeSync, fstatSync } from 'node:fs';
import { ignore } from '../common/promises.js';

function closeTerminals(): void {
  for (const fd of [0, 1, 2]) {
    try {
      // Not isatty, which says no for a terminal that has hung up.
      if (fstatSync(fd).isCharacterDevice()) closeSync(fd);
    } catch {
      // It is closed already.
    }
  }
}

/**
 * As it exits, Node gives a terminal back the settings that it found. That undoes a command's `stty`, and aborts
 * the process if the terminal has hung up. It skips a descriptor that is closed. An `exit` listener that writes
 * must be prepended, so that it comes before this one.
 */
export function leaveTerminalAlone(): void {
  process.on('exit', closeTerminals);
  // Node prints an uncaught error after the `exit` event.
  process.on('uncaughtExceptionMonitor', () => {
    if (process.listenerCount('uncaughtException') === 0) process.off('exit', closeTerminals);
  });
  // Node's own handlers for these do the same. Removing a signal's last listener restores the kernel's default.
  for (const signal of ['SIGINT', 'SIGTERM']) process.on(signal, ignore).off(signal, ignore);
}
