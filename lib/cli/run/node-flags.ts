// Has every Node process of a profiled run write the names of its JavaScript functions, where that is safe.
import { accessSync, constants, statSync } from 'node:fs';
import { basename, join, resolve } from 'node:path';
import { ignore } from '../../common/promises.js';
import type { ContainerObserver } from '../../containers/container.js';
import { run } from '../../containers/run.js';
import type { ProcessListener } from '../../containers/run-processes.js';
import { resolveUser, type User } from '../../containers/user.js';
import { INTERPRETER_FLAG, isNamedLikeNode, MAP_FLAG } from '../../sampling/stacks/javascript-advice.js';
import type { WorkloadTarget } from '../../sampling/target.js';
import type { RunFlags } from '../workload-flags.js';
import { orAbsent } from './v8-files.js';
import { ASKS_FOR_MAP, V8Sweeper } from './v8-sweeper.js';

/** With this form of the flag, Node 20 and 22 write the map and no log. */
const FLAGS = `${MAP_FLAG}-only-functions ${INTERPRETER_FLAG}`;
const LAST_NODE_WITHOUT_LOG = 22;
const USES_SNAPSHOT = /--(?:build[-_]snapshot|snapshot[-_]blob|experimental[-_]sea[-_]config)/;

function mayCreateFiles(directory: string, user: User | undefined): boolean {
  const stats = orAbsent(() => {
    accessSync(directory, constants.W_OK | constants.X_OK);
    return statSync(directory);
  });
  if (!stats?.isDirectory()) return false;
  if (!user || user.uid === 0) return true;
  const shift = stats.uid === user.uid ? 6 : user.groups.includes(stats.gid) ? 3 : 0;
  return ((stats.mode >> shift) & 0o3) === 0o3;
}

/** Asks the Node that the command names, or else the one on its PATH, as the workload would find it. */
async function writesNoLog([program = '']: readonly string[], { user, rootfs }: RunFlags): Promise<boolean> {
  const node = /^node(js)?$/.test(basename(program)) ? program : 'node';
  const options = { user, rootfs, cgroup: false, events: [], limits: { timeout: '10s' } };
  const answer = await run([node, '--version'], { ...options, stdio: ['ignore', 'pipe', 'ignore'] }).catch(
    ignore,
  );
  return Number(/^v(\d+)\./.exec(`${answer?.stdout}`)?.[1]) <= LAST_NODE_WITHOUT_LOG;
}

export class NodeFlags implements ContainerObserver {
  readonly #command: readonly string[];
  readonly #flags: RunFlags;
  #sweeper: V8Sweeper | undefined;
  #whyWithheld: string | undefined;
  #hasNode = false;

  constructor(command: readonly string[], flags: RunFlags) {
    this.#command = command;
    this.#flags = flags;
  }

  /** The variables to add to the workload's environment. */
  async prepare(): Promise<Record<string, string>> {
    const own = process.env.NODE_OPTIONS;
    const adding = (flags: string) => ({ NODE_OPTIONS: own ? `${own} ${flags}` : flags });
    if (ASKS_FOR_MAP.test(`${own} ${this.#command}`)) return adding(INTERPRETER_FLAG);
    const { rootfs, user: name } = this.#flags;
    const user = name === undefined ? undefined : await resolveUser(name);
    const root = resolve(rootfs ?? '/');
    const cwd = rootfs === undefined ? '.' : root;
    if (USES_SNAPSHOT.test(`${own} ${this.#command}`))
      this.#whyWithheld =
        'a startup snapshot that is built with them crashes, and Node 20 refuses one that was built without them';
    else if (!mayCreateFiles(join(root, 'tmp'), user))
      this.#whyWithheld =
        'Node aborts if it cannot create its perf map. Give the command a /tmp that it can write to';
    else if (!mayCreateFiles(cwd, user) && !(await writesNoLog(this.#command, this.#flags)))
      this.#whyWithheld =
        "Node 24 prints V8's log on its standard output if it cannot create that in its working directory. Start the command in one that it can write to";
    if (this.#whyWithheld) return {};
    this.#sweeper = new V8Sweeper(root, cwd, FLAGS);
    return adding(FLAGS);
  }

  async begin({ pid }: WorkloadTarget): Promise<void> {
    this.#sweeper?.begin(pid as number);
  }

  readonly listener: ProcessListener = ({ rows }) => {
    this.#sweeper?.note(rows);
    this.#hasNode ||= rows.some(({ name }) => isNamedLikeNode(name));
  };

  async end(): Promise<void> {
    this.#sweeper?.stopWatching();
  }

  /** The run has its result. It removes what is left, and gives the warnings. */
  finish(): string[] {
    this.#sweeper?.finish();
    if (!this.#whyWithheld || !this.#hasNode) return [];
    return [`Node was not given the flags that name its JavaScript functions, because ${this.#whyWithheld}`];
  }
}
