import { closeSync, constants, fstatSync, openSync } from 'node:fs';
import { Writable } from 'node:stream';
import { invalidArgument, messageOf } from '../common/errors.js';
import { startRun } from '../containers/run.js';
import type { RunResult } from '../containers/run-result.js';
import { withStreams } from '../launcher/inherited.js';
import type { Job } from './plan.js';

const { O_RDONLY, O_WRONLY, O_CREAT, O_TRUNC, O_NONBLOCK } = constants;
/** A sampler would work inside the timed span, and would find more memory in a run merely for being slower. */
const UNSAMPLED = { method: 'largest-process' } as const;

/** Opened for each run, so that each starts at the beginning. Without O_NONBLOCK, a named pipe would hang us. */
function openFile(option: 'input' | 'output', path: string, opened: number[]): number {
  try {
    const fd = openSync(path, O_NONBLOCK | (option === 'input' ? O_RDONLY : O_WRONLY | O_CREAT | O_TRUNC));
    opened.push(fd);
    const stats = fstatSync(fd);
    if (option === 'output' || stats.isFile() || stats.isCharacterDevice()) return fd;
    throw new Error('it is not a file that each run can read afresh');
  } catch (error) {
    throw invalidArgument(`${option}: cannot use ${path} (${messageOf(error)}).`);
  }
}

function outputOf({ output }: Job, opened: number[]) {
  if (output === 'null') return 'ignore';
  if (output === 'inherit') return 'inherit';
  if (output === 'pipe') return new Writable({ write: (_chunk, _encoding, done) => done() });
  return openFile('output', output, opened);
}

/** One run in a container of its own. */
export async function timedRun(job: Job, iteration: string, signal?: AbortSignal): Promise<RunResult> {
  const opened: number[] = [];
  try {
    const streams = [
      job.input === 'null' ? 'ignore' : openFile('input', job.input, opened),
      outputOf(job, opened),
      job.output === 'inherit' ? 'inherit' : 'ignore',
    ] as const;
    const addedEnv = { ...job.addedEnv, HYPERFINE_ITERATION: iteration };
    const { stdio, inherited } = withStreams(job.inherited, streams);
    const options = { ...job.runOptions, stdio, signal };
    const setup = { addedEnv, inherited, peakRss: UNSAMPLED, pressure: false };
    return await (await startRun(job.argv, options, setup)).result;
  } finally {
    for (const fd of opened) closeSync(fd);
  }
}
