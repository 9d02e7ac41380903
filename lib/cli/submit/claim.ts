// What a submitted command waits for.
import type { AgentClient } from '../../agent/client.js';
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { parseGpuCount } from '../../resources/limits.js';
import { parseNumber } from '../../resources/quantities.js';
import { quoted } from '../../resources/quoted.js';
import { Resources } from '../../resources/resources.js';
import { checkRole, DEFAULT_ROLE, isWithinRole } from '../../resources/roles.js';
import { type AgentHost, chooseVolume, parseMegabytes, readHost } from '../volume/host.js';
import type { SubmitFlags } from './task.js';

export interface Claim {
  readonly role: string;
  /** Unreserved amounts, which a reservation serves too, and volumes. */
  readonly resources: Resources;
}

const usableBy = (role: string, total: Resources) =>
  total.filter(({ reservation }) => !reservation || isWithinRole(role, reservation.role));

export function parseAmounts({ cpus, memory, disk, gpus }: SubmitFlags): Resources {
  return Resources.from({
    cpus: cpus === undefined ? undefined : parseNumber(cpus, '--cpus', { from: 0.01, to: 100_000 }),
    mem: memory === undefined ? undefined : parseMegabytes(memory, '--memory'),
    disk: disk === undefined ? undefined : parseMegabytes(disk, '--disk'),
    gpus: gpus === undefined ? undefined : parseGpuCount(gpus, '--gpus'),
  });
}

/** `id`, `id:path`, `id:ro` or `id:path:ro`. An id can hold a colon, so the longest that exists is meant. */
function parseVolume(text: string, available: Resources, role: string | undefined) {
  const ids = available.volumes
    .map(({ volume }) => volume.id)
    .filter((id) => `${text}:`.startsWith(`${id}:`));
  const [id = text.split(':')[0] ?? ''] = ids.sort((a, b) => b.length - a.length);
  const chosen = chooseVolume(available.volumes, id, role);
  const [, path, mode] = /^(?::(.*?))??(?::(ro|rw))?$/s.exec(text.slice(id.length)) ?? [];
  const containerPath = path || chosen.volume.containerPath;
  return { ...chosen, volume: { ...chosen.volume, containerPath, readOnly: mode === 'ro' } };
}

/** Throws if the host could never serve it. */
export function claimOf(flags: SubmitFlags, amounts: Resources, { total, limits }: AgentHost): Claim {
  if (flags.role !== undefined) checkRole(flags.role);
  const available = flags.role === undefined ? total : usableBy(flags.role, total);
  const volumes = (flags.volume ?? []).map((text) => parseVolume(text, available, flags.role));
  const roles = volumes.map(({ reservation }) => reservation.role).sort((a, b) => b.length - a.length);
  const role = flags.role ?? roles[0] ?? DEFAULT_ROLE;
  if (!roles.every((each) => isWithinRole(role, each)))
    throw invalidArgument(`--volume: a task has one role, and these are of several: ${roles.join(', ')}.`);
  const placed = Resources.from(volumes);
  if (placed.volumes.length < volumes.length) throw invalidArgument('--volume: a volume is named twice.');
  if (!limits.read_only.enforced && volumes.some(({ volume }) => volume.readOnly))
    throw new IsometerError(
      'LIMIT_UNENFORCEABLE',
      `--volume: cannot enforce :ro: ${limits.read_only.obstacle}. Leave it out.`,
    );

  const most = usableBy(role, total).filter(({ volume }) => !volume);
  const cpus = flags.cpus === undefined ? Math.min(1, most.amount('cpus')) || 1 : 0;
  const wanted = amounts.plus({ cpus });
  const excess = [...wanted].find(({ name, scalar = 0 }) => scalar > most.amount(name));
  if (!excess) return { role, resources: wanted.plus(placed) };
  const { name, scalar } = excess;
  const unit = name === 'mem' || name === 'disk' ? ' MB' : '';
  throw new IsometerError(
    'INSUFFICIENT_RESOURCES',
    `it asks for ${name}:${scalar}${unit}, but role ${quoted(role)} can have at most ${most.amount(name)}${unit} of this host. Ask for less, or give a --role that has more reserved.`,
  );
}

/** A command that is only waiting does not keep its volumes from being destroyed, and would then wait for ever. */
export async function requireVolumes(client: AgentClient, { resources: { volumes } }: Claim): Promise<void> {
  if (volumes.length === 0) return;
  const { total } = await readHost(client);
  const gone = volumes.find((each) => !total.contains([each]));
  if (gone)
    throw new IsometerError(
      'UNKNOWN_VOLUME',
      `volume ${quoted(gone.volume.id)} was destroyed while the command waited.`,
    );
}
