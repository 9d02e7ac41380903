import { constants } from 'node:os';
import type { ProcessRecord } from '../native/process-table.js';
import { listProcesses } from '../sampling/ps/list.js';

const NOTHING = { parentPid: 0, timeSeconds: 0, startSeconds: 0, ageSeconds: 0, cpuSeconds: 0, rssBytes: 0 };

export async function sampleWithPs(pids: readonly number[]): Promise<ProcessRecord[]> {
  const { rows, timeSeconds, epochSeconds } = await listProcesses();
  return pids.map((pid) => {
    const row = rows.get(pid);
    // macOS shows a zombie with no CPU time, which would be a wrong number.
    if (!row || row.state === 'ended') return { ...NOTHING, pid, errno: constants.errno.ESRCH };
    if (row.state === 'unreadable') return { ...NOTHING, pid, errno: constants.errno.EPERM };
    // The start is rounded down to a second, so this is the middle of the ages that it can have.
    const oldest = Math.max(epochSeconds - row.startSeconds, 0);
    const ageSeconds = (oldest + Math.max(oldest - 1, 0)) / 2;
    return { ...row, errno: 0, timeSeconds, ageSeconds };
  });
}
