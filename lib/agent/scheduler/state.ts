// The part of a Mesos master's /state that means something on one host.
import { hostname } from 'node:os';
import type { Broker } from '../../broker/broker.js';
import { isTerminal, type TaskView } from '../../broker/events.js';
import type { BrokerState, FrameworkView } from '../../broker/machine/view.js';
import { packageVersion } from '../../common/package-version.js';
import { Resources } from '../../resources/resources.js';
import type { AgentAddress } from '../feature.js';

/** Amounts by name, whatever they are reserved for. */
function summarize(resources: Resources): Record<string, number | string | undefined> {
  const entries = [...resources.without('volume').without('reservation')].map(
    ({ name, scalar, ranges, set }) => [
      name,
      scalar ?? (ranges ? `[${ranges.map((range) => range.join('-')).join(', ')}]` : `{${set?.join(', ')}}`),
    ],
  );
  return { cpus: 0, mem: 0, disk: 0, gpus: 0, ...Object.fromEntries(entries) };
}

/** A shared volume counts once. */
const summarizeAll = (holders: readonly { resources: Resources }[]) =>
  summarize(Resources.of(Resources.of(holders.flatMap(({ resources }) => [...resources]))));

function describeFramework(view: FrameworkView, { tasks, offers }: BrokerState, agentId: string): object {
  const { id, name, roles, capabilities, user, principal, connected, record } = view;
  const own = tasks.filter(({ frameworkId }) => frameworkId === id);
  const live = own.filter(({ state }) => !isTerminal(state));
  const describeTask = (task: TaskView) => ({
    id: task.id,
    name: task.name,
    framework_id: id,
    executor_id: task.executorId,
    slave_id: agentId,
    role: task.role,
    state: task.state,
    resources: summarize(task.resources),
    labels: task.labels,
  });
  return {
    ...{ id, name, roles, capabilities, user, principal, connected, active: connected },
    failover_timeout: record.failoverTimeoutMs / 1000,
    checkpoint: record.checkpoint,
    hostname: record.hostname,
    webui_url: record.webuiUrl,
    labels: record.labels,
    used_resources: summarizeAll(live),
    offered_resources: summarizeAll(offers.filter(({ frameworkId }) => frameworkId === id)),
    tasks: own.map(describeTask),
  };
}

export function describeState(broker: Broker, { ip, port }: AgentAddress): object {
  const { agentId } = broker;
  const state = broker.state();
  const { total, used, offered } = state;
  const roles = new Set([...total].flatMap(({ reservation }) => reservation?.role ?? []));
  const reservedFor = (role?: string) =>
    summarize(total.filter(({ reservation }) => reservation?.role === role));
  const host = { id: agentId, hostname: hostname(), version: packageVersion() };
  const agent = {
    ...host,
    pid: `slave(1)@${ip}:${port}`,
    port,
    active: true,
    attributes: {},
    resources: summarize(total),
    used_resources: summarize(used),
    offered_resources: summarize(offered),
    unreserved_resources: reservedFor(undefined),
    reserved_resources: Object.fromEntries([...roles].map((role) => [role, reservedFor(role)])),
  };
  const pid = `master@${ip}:${port}`;
  const frameworks = state.frameworks.map((framework) => describeFramework(framework, state, agentId));
  return { ...host, pid, leader: pid, slaves: [agent], frameworks };
}
