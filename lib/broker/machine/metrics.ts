import { LIVE_STATES } from '../events.js';
import type { Books } from './books.js';
import { balanceOf } from './view.js';

const SCALARS = ['cpus', 'mem', 'disk', 'gpus'];
const ENDINGS = ['finished', 'failed', 'killed', 'lost', 'gone'];

/** What the machine counts, by the key that Mesos gives it. */
const COUNTERS = {
  'master/messages_launch_tasks': 'accepts',
  'master/messages_decline_offers': 'declines',
  'master/messages_revive_offers': 'revives',
  'master/messages_suppress_offers': 'suppressions',
  'master/messages_kill_task': 'kills',
  'master/messages_reconcile_tasks': 'reconciliations',
  'master/messages_status_update': 'updates',
  'master/messages_status_update_acknowledgement': 'acknowledgements',
  'master/valid_status_update_acknowledgements': 'valid acknowledgements',
  'master/invalid_status_update_acknowledgements': 'invalid acknowledgements',
  'master/tasks_error': 'refused TASK_ERROR',
  'master/tasks_dropped': 'refused TASK_DROPPED',
  'allocator/mesos/allocation_runs': 'allocations',
  'slave/valid_status_updates': 'updates',
  'slave/executors_terminated': 'executors ended',
  'slave/container_launch_errors': 'launch errors',
};

type Snapshot = Record<string, number>;

function addResources(snapshot: Snapshot, books: Books): void {
  const { total, used, offered } = balanceOf(books);
  for (const name of SCALARS) {
    snapshot[`master/${name}_total`] = total.amount(name);
    snapshot[`master/${name}_used`] = used.amount(name);
    snapshot[`master/${name}_percent`] = used.amount(name) / total.amount(name) || 0;
    for (const figure of ['total', 'used', 'percent']) snapshot[`master/${name}_revocable_${figure}`] = 0;
  }
  const allocated = used.plus(offered);
  for (const { name } of total.filter(({ scalar }) => scalar !== undefined)) {
    snapshot[`allocator/mesos/resources/${name}/total`] = total.amount(name);
    snapshot[`allocator/mesos/resources/${name}/offered_or_allocated`] = allocated.amount(name);
  }
  for (const { role, dominantShare, filters } of books.allocator.standings()) {
    snapshot[`allocator/mesos/roles/${role}/shares/dominant`] = dominantShare;
    snapshot[`allocator/mesos/offer_filters/roles/${role}/active`] = filters;
  }
}

/** The keys of Mesos's /metrics/snapshot that the broker knows. The `slave/` ones cover only its own tasks. */
export function metricsOf(books: Books, uptimeSeconds: number): Snapshot {
  const { context, frameworks, offers, tasks } = books;
  const counted = (name: string) => context.counts.get(name) ?? 0;
  const live = [...tasks.live.values()];
  const connected = [...frameworks.members.values()].filter(({ connectionId }) => connectionId).length;
  const disconnected = frameworks.members.size - connected;
  const snapshot: Snapshot = {
    'master/elected': 1,
    'master/uptime_secs': uptimeSeconds,
    'master/outstanding_offers': offers.outstanding.size,
    'master/frameworks_active': connected,
    'master/frameworks_connected': connected,
    'master/frameworks_inactive': disconnected,
    'master/frameworks_disconnected': disconnected,
    'master/slaves_active': 1,
    'master/slaves_connected': 1,
    'master/slaves_inactive': 0,
    'master/slaves_disconnected': 0,
    'master/slaves_unreachable': 0,
    'master/tasks_unreachable': 0,
    'slave/frameworks_active': new Set(live.map(({ frameworkId }) => frameworkId)).size,
  };
  for (const [key, name] of Object.entries(COUNTERS)) snapshot[key] = counted(name);
  for (const state of LIVE_STATES) {
    const isIn = (task: (typeof live)[number]) => (task.verdict ? 'TASK_KILLING' : task.state) === state;
    for (const server of ['master', 'slave'])
      snapshot[`${server}/${state.replace('TASK', 'tasks').toLowerCase()}`] = live.filter(isIn).length;
  }
  for (const ending of ENDINGS) {
    const state = `TASK_${ending.toUpperCase()}`;
    snapshot[`slave/tasks_${ending}`] = counted(state);
    snapshot[`master/tasks_${ending}`] = counted(state) + counted(`refused ${state}`);
  }
  addResources(snapshot, books);
  return snapshot;
}
