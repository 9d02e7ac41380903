import type { ProcessRecord } from '../native/process-table.js';

/** What pidusage needs of a process, which both /proc and ps can tell. */
export type Sample = Pick<
  ProcessRecord,
  'pid' | 'errno' | 'parentPid' | 'timeSeconds' | 'startSeconds' | 'ageSeconds' | 'cpuSeconds' | 'rssBytes'
>;
