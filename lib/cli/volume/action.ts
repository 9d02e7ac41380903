import type { AgentWhereabouts } from '../../agent/client.js';
import { AgentClient, AgentLost, patiently } from '../../agent/client.js';
import type { VolumeJson } from '../../agent/scheduler/operator-calls.js';
import type { VolumeView } from '../../broker/machine/view.js';
import { IsometerError, messageOf } from '../../common/errors.js';
import { printable } from '../../common/text.js';
import { formatBytes } from '../../metrics/format.js';
import { toResourceJson } from '../../resources/json-form.js';
import { quoted } from '../../resources/quoted.js';
import { Resources } from '../../resources/resources.js';
import { prepareOutput, writeError } from '../output.js';
import { fit, widthOf } from '../top/fit.js';
import { chooseVolume, parseMegabytes, readHost } from './host.js';

export interface VolumeFlags extends AgentWhereabouts {
  role?: string;
}

export interface ListFlags extends VolumeFlags {
  json?: string;
}

export interface CreateFlags extends VolumeFlags {
  role: string;
  size: string;
  shared?: boolean;
  path?: string;
}

const print = (text: string) => prepareOutput('standard output', '-')(text);

const say = (news: string) => writeError(`isometer: ${printable(news)}\n`);

/** It is sent once, since the agent may have carried out one whose answer was lost. */
async function change(client: AgentClient, type: string, volumes: unknown, outcome: string): Promise<void> {
  await client.call(type, { volumes }).catch((error) => {
    if (!(error instanceof AgentLost)) throw error;
    const message = `${error.message} It is not known whether ${outcome}: see isometer volume list once the agent is back.`;
    throw new IsometerError(error.code, message, { cause: error });
  });
}

async function readVolumes(client: AgentClient, role: string | undefined): Promise<VolumeJson[]> {
  const { volumes = [] } = (await patiently(() => client.call('GET_VOLUMES'), say)) as {
    volumes?: VolumeJson[];
  };
  return volumes.filter((volume) => volume.role === (role ?? volume.role));
}

function formatTable(volumes: readonly VolumeJson[]): string {
  const cellsOf = ({ id, role, size_bytes, shared, used_by = [], path }: VolumeJson) =>
    [id, role, formatBytes(size_bytes), shared ? 'yes' : 'no', `${used_by.length}`, path].map(printable);
  const headings = ['ID', 'ROLE', 'SIZE', 'SHARED', 'TASKS', 'DIRECTORY'];
  const rows = [headings, ...volumes.map(cellsOf)];
  const widths = headings.map((_, column) => Math.max(...rows.map((row) => widthOf(row[column] ?? ''))));
  const lineOf = (row: string[]) => row.map((cell, column) => fit(cell, widths[column] ?? 0)).join('  ');
  return rows.map((row) => `${lineOf(row).trimEnd()}\n`).join('');
}

function toView({
  id,
  role,
  size_bytes,
  shared,
  container_path,
  principal,
  path,
  used_by = [],
}: VolumeJson): VolumeView {
  const usedBy = used_by.map((user) => ({ frameworkId: user.framework_id, taskId: user.task_id }));
  return { id, role, sizeBytes: size_bytes, shared, containerPath: container_path, principal, path, usedBy };
}

export async function listCommand(flags: ListFlags): Promise<void> {
  const writeJson = flags.json === undefined ? undefined : prepareOutput('--json', flags.json);
  const volumes = await readVolumes(await AgentClient.find(flags), flags.role);
  if (!writeJson) return print(formatTable(volumes));
  writeJson(`${JSON.stringify({ schemaVersion: 1, volumes: volumes.map(toView) }, null, 2)}\n`);
}

export async function createCommand(id: string, flags: CreateFlags): Promise<void> {
  const { role, shared, path: containerPath = id } = flags;
  const disk = Resources.from({ disk: parseMegabytes(flags.size, '--size') });
  const volumes = toResourceJson(disk.reservedFor(role).asVolume({ id, containerPath, shared }));
  const client = await AgentClient.find(flags);
  await patiently(() => client.request('/health'), say);
  await change(client, 'CREATE_VOLUMES', volumes, `volume ${quoted(id)} was created`);
  const listed = await readVolumes(client, role).catch((cause) => {
    const message = `volume ${quoted(id)} was created, but its directory could not be asked for: ${messageOf(cause)}`;
    throw new IsometerError('AGENT_UNREACHABLE', message, { cause });
  });
  const made = listed.find((volume) => volume.id === id);
  if (made) print(`${printable(made.path)}\n`);
}

export async function destroyCommand(id: string, flags: VolumeFlags): Promise<void> {
  const client = await AgentClient.find(flags);
  const { volumes } = (await patiently(() => readHost(client), say)).total;
  const ofRole = volumes.filter(({ reservation: { role } }) => role === (flags.role ?? role));
  const chosen = toResourceJson([chooseVolume(ofRole, id, flags.role)]);
  await change(client, 'DESTROY_VOLUMES', chosen, `volume ${quoted(id)} was destroyed`);
}
