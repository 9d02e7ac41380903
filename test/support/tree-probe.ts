import { metricsOf } from '../../lib/metrics/table.js';
import { Probe } from '../../lib/sampling/probe.js';
import { readTreeUsage } from '../../lib/sampling/usage.js';

/** A probe of a process tree that is read again and again, with the results and the errors of `usage()`. */
export function openTree(
  pid,
  {
    rootIsLauncher = false,
    descendants = true,
    parts = ['cpu', 'memory', 'io'],
    bpfFromProcesses = undefined,
  } = {},
) {
  const subject = { kind: 'tree', name: '', process: { pid, descendants, rootIsLauncher } };
  const probe = new Probe(subject, metricsOf('process', [...parts, 'pids']), { bpfFromProcesses });
  return { read: () => readTreeUsage(probe, pid), close: () => probe.close() };
}
