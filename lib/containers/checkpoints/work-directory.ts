import { type BigIntStats, constants } from 'node:fs';
import { type FileHandle, open, readdir, realpath, rm, stat } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import { makeDirectories } from '../../common/directories.js';
import { absentIfMissing, asIsometerError, IsometerError } from '../../common/errors.js';
import { currentBootId } from '../../common/process-identity.js';
import { ignore } from '../../common/promises.js';
import { replaceFile } from '../../common/replace-file.js';
import { systemBinding } from '../../native/system.js';
import { deleteTree } from '../../native/tree.js';
import type { Allotment } from '../../resources/limits.js';
import type { Container, Journal } from '../container.js';
import { isId } from '../ids.js';
import { LaunchSandbox, removeSandbox } from '../sandbox.js';
import { CpuFloor } from './cpu-floor.js';
import { CHECKPOINT_FILE, type Checkpoint, FORMAT_VERSION, STDERR_PIPE, TERMINATION_FILE } from './format.js';

/** A child that a killed owner was spawning holds the lock until it calls exec. */
const LOCK_PATIENCE_MS = 1000;

const nestedPath = (id: string) => id.replaceAll('.', '/containers/');
const cgroupNameFor = ({ dev, ino }: BigIntStats) => `isometer-work-${dev}-${ino}`;

async function writeAtomically(path: string, content: object): Promise<void> {
  try {
    await replaceFile(path, `${JSON.stringify({ version: FORMAT_VERSION, ...content }, null, 2)}\n`);
  } catch (error) {
    throw asIsometerError(error, 'WORK_DIR_FAILED', `cannot write the checkpoint ${path}`);
  }
}

async function lock(path: string): Promise<FileHandle> {
  const file = await open(`${path}/lock`, constants.O_RDWR | constants.O_CREAT, 0o600);
  try {
    const deadline = performance.now() + LOCK_PATIENCE_MS;
    while (!systemBinding().tryLock(file.fd)) {
      await sleep(10);
      if (performance.now() < deadline) continue;
      const holder = Number(await file.readFile('utf8'));
      throw new IsometerError(
        'WORK_DIR_IN_USE',
        `the work directory ${path} is in use${holder ? ` by process ${holder}` : ''}. Stop that one, or choose another directory.`,
      );
    }
    await file.truncate();
    // It serves only the message above, so a full disk must not stand in the way.
    await file.write(`${process.pid}\n`, 0).catch(ignore);
    return file;
  } catch (error) {
    await file.close();
    throw error;
  }
}

/** Where containers that outlive their owner are kept. One process at a time has it. */
export class WorkDirectory {
  readonly path: string;
  /** The name of the cgroup above its containers. It survives a rename of the directory, and differs for a copy. */
  readonly cgroupName: string;
  readonly #lock: FileHandle;

  static async open(given: string): Promise<WorkDirectory> {
    try {
      await makeDirectories(given);
      const path = await realpath(given);
      await makeDirectories(`${path}/containers`, 0o700);
      return new WorkDirectory(path, cgroupNameFor(await stat(path, { bigint: true })), await lock(path));
    } catch (error) {
      throw asIsometerError(error, 'WORK_DIR_FAILED', `cannot use ${given} as the work directory`);
    }
  }

  private constructor(path: string, cgroupName: string, lockFile: FileHandle) {
    this.path = path;
    this.cgroupName = cgroupName;
    this.#lock = lockFile;
  }

  runtimeOf(id: string): string {
    return `${this.path}/containers/${nestedPath(id)}`;
  }

  /** The id of which `path` would be the runtime directory. */
  idOfRuntime(path: string): string | undefined {
    const names = path.slice(this.path.length + 1).split('/');
    const id = names.filter((_, index) => index % 2 === 1).join('.');
    return isId(id) && this.runtimeOf(id) === path ? id : undefined;
  }

  /** Whether these are the stats of this very directory. */
  is(stats: BigIntStats): boolean {
    return cgroupNameFor(stats) === this.cgroupName;
  }

  sandboxOf(id: string): string {
    return `${this.path}/sandboxes/${nestedPath(id)}`;
  }

  /** The ids that have a runtime directory directly beneath `parent`, or at the top. */
  async list(parent?: string): Promise<string[]> {
    const directory = `${parent === undefined ? this.path : this.runtimeOf(parent)}/containers`;
    const entries = (await readdir(directory, { withFileTypes: true }).catch(absentIfMissing)) ?? [];
    const parts = entries
      .filter((entry) => entry.isDirectory() && !entry.name.includes('.'))
      .map(({ name }) => name);
    return parts.map((part) => (parent === undefined ? part : `${parent}.${part}`)).filter(isId);
  }

  async makeRuntime(id: string): Promise<void> {
    await this.removeRuntime(id);
    await makeDirectories(this.runtimeOf(id), 0o700);
  }

  removeRuntime(id: string): Promise<void> {
    return deleteTree(`${this.path}/containers`, nestedPath(id));
  }

  sandboxToLaunch(id: string): LaunchSandbox {
    return new LaunchSandbox(`${this.path}/sandboxes`, this.sandboxOf(id));
  }

  removeSandbox(id: string): Promise<void> {
    return removeSandbox(`${this.path}/sandboxes`, this.sandboxOf(id));
  }

  journalOf(id: string): Journal {
    const directory = this.runtimeOf(id);
    return {
      directory,
      stderr: { pipe: `${directory}/${STDERR_PIPE}`, log: `${this.sandboxOf(id)}/stderr` },
      cpuFloor: new CpuFloor(directory),
      save: (container, pending) =>
        writeAtomically(`${directory}/${CHECKPOINT_FILE}`, toCheckpoint(container, pending)),
      saveTermination: (termination) => writeAtomically(`${directory}/${TERMINATION_FILE}`, { termination }),
      close: () => rm(`${directory}/${CHECKPOINT_FILE}`, { force: true }),
    };
  }

  close(): Promise<void> {
    return this.#lock.close();
  }
}

function toCheckpoint(container: Container, pending: Allotment | undefined): Checkpoint {
  const { id, setup, supervisor, allotment, user } = container;
  const { pid, startTicks, startedNanos } = supervisor.progress;
  return {
    id,
    command: setup.command,
    bootId: currentBootId(),
    pid,
    startTicks,
    startedNanos: startedNanos || Number(process.hrtime.bigint()),
    launcherPid: supervisor.launcherPid,
    isolators: container.isolators.names,
    placement: setup.membership,
    allotment,
    pending,
    events: setup.info.events,
    user,
    rootfs: setup.info.rootfs,
    gpus: setup.parent ? undefined : container.info.gpus?.grant,
  };
}
