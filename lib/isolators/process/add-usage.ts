import type { Usage } from '../../metrics/usage.js';

const sum = (own: number | undefined, more = 0) => (own === undefined ? undefined : own + more);

/** `own` with a nested container's figures added. Nothing is added to a figure that `own` lacks. */
export function addUsage(own: Usage, nested: Usage): Usage {
  const total = { ...own };
  if (own.cpu && nested.cpu) {
    total.cpu = {
      userSeconds: own.cpu.userSeconds + nested.cpu.userSeconds,
      systemSeconds: own.cpu.systemSeconds + nested.cpu.systemSeconds,
    };
  }
  if (own.io && nested.io) {
    total.io = {
      readBytes: own.io.readBytes + nested.io.readBytes,
      writeBytes: own.io.writeBytes + nested.io.writeBytes,
    };
  }
  if (own.memory?.rssBytes !== undefined) {
    total.memory = { ...own.memory, rssBytes: sum(own.memory.rssBytes, nested.memory?.rssBytes) };
  }
  if (own.processes !== undefined) total.processes = sum(own.processes, nested.processes);
  if (own.threads !== undefined) total.threads = sum(own.threads, nested.threads);
  return total;
}
