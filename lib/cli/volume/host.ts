// What the agent has, as the commands that use its volumes need it.
import type { AgentClient } from '../../agent/client.js';
import type { AgentJson } from '../../agent/scheduler/operator-calls.js';
import { IsometerError, invalidArgument } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import { parseSize } from '../../metrics/units.js';
import { quoted } from '../../resources/quoted.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import { Resources, type VolumeResource } from '../../resources/resources.js';

export interface AgentHost {
  readonly total: Resources;
  readonly limits: AgentJson['isometer']['limits'];
}

export async function readHost(client: AgentClient): Promise<AgentHost> {
  const [agent] = ((await client.call('GET_AGENTS')) as { agents: [AgentJson] }).agents;
  return { total: Resources.fromJson(agent.total_resources), limits: agent.isometer.limits };
}

/** The one of `volumes` that has this id. */
export function chooseVolume(volumes: readonly VolumeResource[], id: string, role?: string): VolumeResource {
  const [chosen, ...others] = volumes.filter(({ volume }) => volume.id === id);
  if (chosen && others.length === 0) return chosen;
  if (chosen) {
    const roles = [chosen, ...others].map(({ reservation }) => reservation.role).join(', ');
    throw invalidArgument(`several roles have a volume ${quoted(id)}: ${roles}. Give --role.`);
  }
  const ids = volumes.map(({ volume }) => volume.id);
  const whose = role === undefined ? '' : ` for role ${quoted(role)}`;
  const hint = didYouMean(id, ids) || ' See isometer volume list.';
  throw new IsometerError('UNKNOWN_VOLUME', `there is no volume ${quoted(id)}${whose}.${hint}`);
}

/** A bare number is bytes, as it is for `run`. Mesos would read it as MB, so a small one is a mistake. */
export function parseMegabytes(size: string, flag: string): number {
  const bytes = parseSize(size, flag);
  if (bytes >= BYTES_PER_MB) return bytes / BYTES_PER_MB;
  throw invalidArgument(`${flag}: ${bytes} bytes is less than the least, 1M. Give a unit, as in 512M.`);
}
