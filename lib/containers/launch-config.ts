import { invalidArgument } from '../common/errors.js';
import { checkOptionNames } from '../common/options.js';
import type { Descriptor } from '../native/launcher.js';
import { type Allotment, type Requests, TIME_LIMITS } from '../resources/limits.js';
import { depthOf } from './ids.js';
import { parseWorkload, WORKLOAD_OPTIONS, type WorkloadOptions, type WorkloadSpec } from './workload-spec.js';

type Stdio = 'ignore' | 'inherit' | 'pipe' | number;

export interface LaunchConfig extends WorkloadOptions {
  command: readonly string[];
  /** What the program sees as its own name, if not `command[0]`. */
  argv0?: string;
  requests?: Requests;
  /** By default there is no input, and output goes to files in the sandbox, or nowhere without a work directory. */
  stdio?: Exclude<Stdio, number> | readonly (Stdio | undefined)[];
  /** `false` gives a nested container cgroups and limits of its own, beneath its parent's. */
  shareCgroups?: boolean;
  /** @internal Named pipes that take the output in place of the sandbox's files. Their reader outlives our restart. */
  fifos?: { stdout?: string; stderr?: string };
}

export interface LaunchSpec extends WorkloadSpec {
  readonly user?: string | number;
  readonly stdio: readonly (Descriptor | undefined)[];
  readonly ownsCgroups: boolean;
  /** @internal */
  readonly fifos?: LaunchConfig['fifos'];
}

const LAUNCH_OPTIONS = ['command', 'argv0', ...WORKLOAD_OPTIONS, 'requests', 'stdio', 'shareCgroups'];
const DEFAULT_PATH = '/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin';

function parseStdio(stdio: LaunchConfig['stdio']): (Descriptor | undefined)[] {
  const entries: readonly unknown[] = Array.isArray(stdio) ? stdio : [stdio, stdio, stdio];
  if (entries.length > 3)
    throw invalidArgument('stdio: a container takes standard input, output and error only.');
  return [0, 1, 2].map((index) => {
    const entry = entries[index];
    if (entry === 'inherit') return index;
    if (entry === undefined || entry === 'ignore' || entry === 'pipe') return entry;
    if (typeof entry === 'number' && Number.isInteger(entry) && entry >= 0) return entry;
    throw invalidArgument(`stdio[${index}] must be 'ignore', 'inherit', 'pipe' or a descriptor.`);
  });
}

/** Time limits need no cgroup, so any container may have them. GPUs are for their isolator to refuse. */
export function refuseResourcesOfSharer(id: string, { requests, limits }: Allotment): void {
  const needsNoCgroup = (key: string) => TIME_LIMITS.includes(key) || key === 'gpus';
  if (Object.keys(requests).length === 0 && Object.keys(limits).every(needsNoCgroup)) return;
  throw invalidArgument(
    `container "${id}" shares its parent's cgroups, so it has no requests or limits of its own but those on time. Launch it with shareCgroups: false.`,
  );
}

export function parseLaunchConfig(id: string, config: LaunchConfig): LaunchSpec {
  const { fifos, ...named } = config ?? {};
  checkOptionNames(fifos ? named : config, LAUNCH_OPTIONS, 'the options of launch');
  const spec = parseWorkload(config.command, config);
  const ownsCgroups = depthOf(id) === 1 || config.shareCgroups === false;
  if (ownsCgroups && depthOf(id) > 2) {
    throw invalidArgument(
      `container "${id}" is nested too deep for cgroups of its own. Leave out shareCgroups.`,
    );
  }
  if (!ownsCgroups) refuseResourcesOfSharer(id, spec.allotment);
  // The owner's environment may hold its secrets, so a container gets none of it.
  const env = { PATH: DEFAULT_PATH, ...spec.env };
  return { ...spec, env, user: config.user, stdio: parseStdio(config.stdio), ownsCgroups, fifos };
}
