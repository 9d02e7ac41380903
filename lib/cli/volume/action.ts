import { AgentClient } from '../../agent/client.js';
import type { VolumeJson } from '../../agent/scheduler/operator-calls.js';
import type { VolumeView } from '../../broker/machine/view.js';
import { printable } from '../../common/text.js';
import { formatBytes } from '../../metrics/format.js';
import { toResourceJson } from '../../resources/json-form.js';
import { Resources } from '../../resources/resources.js';
import { prepareOutput } from '../output.js';
import { fit, widthOf } from '../top/fit.js';
import type { CreateFlags, ListFlags, VolumeFlags } from './define.js';
import { chooseVolume, parseMegabytes, readHost } from './host.js';

const print = (text: string) => prepareOutput('standard output', '-')(text);

async function readVolumes(client: AgentClient, role: string | undefined): Promise<VolumeJson[]> {
  const { volumes = [] } = (await client.call('GET_VOLUMES')) as { volumes?: VolumeJson[] };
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
  await client.call('CREATE_VOLUMES', { volumes });
  const made = (await readVolumes(client, role)).find((volume) => volume.id === id);
  if (made) print(`${printable(made.path)}\n`);
}

export async function destroyCommand(id: string, flags: VolumeFlags): Promise<void> {
  const client = await AgentClient.find(flags);
  const { volumes } = (await readHost(client)).total;
  const ofRole = volumes.filter(({ reservation: { role } }) => role === (flags.role ?? role));
  await client.call('DESTROY_VOLUMES', { volumes: toResourceJson([chooseVolume(ofRole, id, flags.role)]) });
}
