// Copies of the broker's state, for those who watch it.
import { definedOnly } from '../../common/objects.js';
import { rootOf } from '../../containers/ids.js';
import { BYTES_PER_MB } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import type { Capability } from '../calls.js';
import type { Offer, TaskView } from '../events.js';
import type { Books } from './books.js';
import { distinct, isShared, sum, unshared } from './ledger.js';
import type { FrameworkRecord, TaskRecord } from './records.js';
import { heldByExecutor } from './tasks.js';
import { keyOf, nameOf, type VolumeName } from './volumes.js';

/** `free`, `offered` and `used` add up to `total`. A shared volume is in the last of the three that applies. */
export interface Balance {
  readonly total: Resources;
  readonly free: Resources;
  readonly offered: Resources;
  readonly used: Resources;
}

export interface FrameworkView {
  readonly id: string;
  readonly name: string;
  readonly roles: readonly string[];
  readonly capabilities: readonly Capability[];
  readonly user?: string;
  readonly principal?: string;
  readonly connected: boolean;
  /** @internal All that it subscribed with. */
  readonly record: FrameworkRecord;
}

export interface BrokerState extends Balance {
  readonly frameworks: readonly FrameworkView[];
  readonly offers: readonly (Offer & { readonly frameworkId: string })[];
  /** Each stays until its last update is acknowledged. */
  readonly tasks: readonly TaskView[];
}

export interface VolumeView {
  readonly role: string;
  readonly id: string;
  readonly sizeBytes: number;
  readonly shared: boolean;
  readonly containerPath: string;
  readonly principal?: string;
  /** Its directory on the host. */
  readonly path: string;
  /** The running and pending tasks that have it. */
  readonly usedBy: readonly { readonly frameworkId: string; readonly taskId: string }[];
}

export interface ContainerOwner {
  readonly frameworkId: string;
  readonly executorId: string;
  readonly executorName: string;
  /** Absent for the container of a group. */
  readonly taskId?: string;
}

function once(resources: Resources): Resources {
  return unshared(resources).plus(distinct(resources.filter(isShared)));
}

export function balanceOf({ ledger, offers, tasks }: Books): Balance {
  const { total } = ledger;
  const byTasks = Resources.of([...tasks.live.values()].flatMap(({ resources }) => resources));
  const used = once(sum([byTasks, ...[...tasks.executors.values()].map(heldByExecutor)]));
  const inOffers = once(sum([...offers.outstanding.values()].map(({ resources }) => resources)));
  const offered = inOffers.minus(used.filter(isShared));
  return { total, free: ledger.free.plus(total.filter(isShared).minus(used).minus(offered)), offered, used };
}

function viewOfTask({ context }: Books, task: TaskRecord): TaskView {
  const { id, name, frameworkId, executorId, containerId, role, state } = task;
  const details = { resources: Resources.of(task.resources), labels: structuredClone(task.labels) };
  const sandbox = context.settings.sandboxOf(containerId);
  return definedOnly({ id, name, frameworkId, executorId, containerId, role, state, sandbox, ...details });
}

export function stateOf(books: Books): BrokerState {
  return {
    ...balanceOf(books),
    frameworks: [...books.frameworks.members.values()].map((member) => {
      const record = structuredClone(member.record);
      const { id, name, roles, capabilities, user, principal } = record;
      const view = definedOnly({
        id,
        name,
        roles,
        capabilities,
        user,
        principal,
        connected: !!member.connectionId,
      });
      return Object.defineProperty(view, 'record', { value: record }) as FrameworkView;
    }),
    offers: [...books.offers.outstanding.values()].map(({ id, frameworkId, role, resources }) => ({
      id,
      frameworkId,
      role,
      resources,
    })),
    tasks: books.tasks.all().map((task) => viewOfTask(books, task)),
  };
}

/** Of the volumes that are named and exist, or of all. */
export function volumesOf(
  { volumes, tasks }: Books,
  names?: readonly VolumeName[],
): Omit<VolumeView, 'path'>[] {
  const users = tasks.byVolume();
  return (names?.flatMap((name) => volumes.find(name) ?? []) ?? volumes.all()).map(({ resource }) => {
    const name = nameOf(resource);
    const { shared = false, containerPath, principal } = resource.volume;
    const usedBy = (users.get(keyOf(name)) ?? []).map(({ frameworkId, id }) => ({ frameworkId, taskId: id }));
    const sizeBytes = Math.round(resource.scalar * BYTES_PER_MB);
    return definedOnly({ ...name, sizeBytes, shared, containerPath, principal, usedBy });
  });
}

export function ownerOf({ tasks }: Books, containerId: string): ContainerOwner | undefined {
  const task = tasks.live.get(containerId);
  const executor = tasks.executors.get(task ? rootOf(containerId) : containerId);
  const top = executor ?? task;
  return (
    top &&
    definedOnly({
      frameworkId: top.frameworkId,
      executorId: top.id,
      executorName: top.name,
      taskId: task?.id,
    })
  );
}
