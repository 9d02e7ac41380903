// The broker's events in Mesos's JSON.
import { isIPv4 } from 'node:net';
import { hostname } from 'node:os';
import type { FrameworkEvent, Offer, OperationResult, TaskStatus } from '../../broker/events.js';
import type { Framework } from '../../broker/framework.js';
import { packageVersion } from '../../common/package-version.js';
import { type ReservationForm, toResourceJson } from '../../resources/json-form.js';
import type { Resource } from '../../resources/resource.js';
import type { AgentAddress } from '../feature.js';
import { toContainerId } from '../mesos/container-id.js';

/** What a status's `data` holds, as JSON. */
export type StatusData = Pick<TaskStatus, 'sandbox' | 'termination' | 'errorCode'>;

const idOf = (value: string | undefined) => (value === undefined ? undefined : { value });

/** The events of one subscription. */
export class EventWriter {
  readonly #framework: Framework;
  readonly #agentId: { value: string };
  readonly #address: AgentAddress;
  readonly #form: ReservationForm;

  constructor(framework: Framework, agentId: string, address: AgentAddress, form: ReservationForm) {
    this.#form = form;
    this.#framework = framework;
    this.#agentId = { value: agentId };
    this.#address = address;
  }

  subscribed(heartbeatMs: number): object {
    const { ip, port } = this.#address;
    const master_info = {
      id: this.#agentId.value,
      // Mesos gives the address's bytes as a little-endian machine reads them.
      ip: isIPv4(ip) ? Buffer.from(ip.split('.').map(Number)).readUInt32LE() : 0,
      port,
      hostname: hostname(),
      version: packageVersion(),
    };
    const framework_id = idOf(this.#framework.id);
    return {
      type: 'SUBSCRIBED',
      subscribed: { framework_id, heartbeat_interval_seconds: heartbeatMs / 1000, master_info },
    };
  }

  /** Nothing for an end that is no error. */
  of(event: FrameworkEvent): object | undefined {
    switch (event.type) {
      case 'offer':
        return { type: 'OFFERS', offers: { offers: [this.#offer(event.offer)] } };
      case 'rescind':
        return { type: 'RESCIND', rescind: { offer_id: idOf(event.offerId) } };
      case 'update':
        return { type: 'UPDATE', update: { status: this.#status(event.status) } };
      case 'operation':
        return {
          type: 'UPDATE_OPERATION_STATUS',
          update_operation_status: { status: this.#operationStatus(event.result) },
        };
      case 'executorEnded': {
        const { executorId, termination } = event;
        const failure = {
          agent_id: this.#agentId,
          executor_id: idOf(executorId),
          status: termination?.status,
        };
        return { type: 'FAILURE', failure };
      }
      case 'closed':
        return event.error === undefined ? undefined : errorEvent(event.error);
    }
  }

  #resources(resources: Iterable<Resource> | undefined, allocationRole?: string) {
    const list = toResourceJson(resources ?? [], { form: this.#form, allocationRole });
    return list.length > 0 ? list : undefined;
  }

  #offer({ id, role, resources }: Offer): object {
    const { scheme, ip, port } = this.#address;
    return {
      id: idOf(id),
      framework_id: idOf(this.#framework.id),
      agent_id: this.#agentId,
      hostname: hostname(),
      url: { scheme, address: { hostname: hostname(), ip, port }, path: '/slave(1)' },
      allocation_info: { role },
      resources: this.#resources(resources, role),
    };
  }

  #status(status: TaskStatus): object {
    const { state, source, reason, message, uuid, containerId, sandbox, termination, errorCode } = status;
    const limited = this.#resources(status.limitedResources);
    const data: StatusData = { sandbox, termination, errorCode };
    return {
      task_id: idOf(status.taskId),
      state,
      source,
      reason,
      message,
      agent_id: this.#agentId,
      executor_id: idOf(status.executorId),
      timestamp: status.timestamp / 1000,
      uuid: uuid && Buffer.from(uuid.replaceAll('-', ''), 'hex').toString('base64'),
      container_status: containerId && { container_id: toContainerId(containerId), executor_pid: status.pid },
      limitation: limited && { resources: limited },
      data: sandbox && Buffer.from(JSON.stringify(data)).toString('base64'),
    };
  }

  #operationStatus({ id, state, message, converted }: OperationResult): object {
    const converted_resources = this.#resources(converted);
    return { operation_id: idOf(id), state, message, converted_resources, agent_id: this.#agentId };
  }
}

export const errorEvent = (message: string) => ({ type: 'ERROR', error: { message } });
