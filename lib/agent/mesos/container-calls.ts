import * as z from 'zod/mini';
import { codeOf, messageOf } from '../../common/errors.js';
import { defer } from '../../common/promises.js';
import { parentOf, rootOf } from '../../containers/ids.js';
import type { AgentContext, OperatorCall } from '../feature.js';
import { HttpError, mayPass } from '../http/exchange.js';
import { checkShape } from '../http/json-body.js';
import type { StoredTermination, Terminations } from '../terminations.js';
import { fromContainerId, WITH_CONTAINER_ID } from './container-id.js';
import { parseLaunch } from './launch-request.js';

const SIGKILL = 9;
const MEASURE_ONLY = ' An agent with --isolation posix/cpu,posix/mem takes resources without enforcing them.';
const TARGET = z.object(WITH_CONTAINER_ID);
const KILL = z.object({ ...WITH_CONTAINER_ID, signal: z.optional(z.number()) });

const notFound = (id: string, advice = '') =>
  new HttpError(404, `Container "${id}" cannot be found${advice}.`);

function toWaitResult({ status, limitation, message, peakMemoryBytes }: StoredTermination): object {
  if (!limitation) return { exit_status: status };
  const isMemory = limitation === 'memory';
  const megabytes =
    isMemory && peakMemoryBytes ? Math.round((peakMemoryBytes / 2 ** 20) * 1000) / 1000 : undefined;
  return {
    exit_status: status,
    state: 'TASK_FAILED',
    reason: isMemory ? 'REASON_CONTAINER_LIMITATION_MEMORY' : 'REASON_CONTAINER_LIMITATION',
    message,
    limitation: megabytes && { resources: [{ name: 'mem', type: 'SCALAR', scalar: { value: megabytes } }] },
  };
}

/** The calls that launch, wait for, kill and remove containers. */
export function containerCalls(
  { containerizer, log, ownerOf }: AgentContext,
  terminations: Terminations,
  onLaunchError: () => void,
): Record<string, OperatorCall> {
  /** A nested container's record goes with its root. */
  const hasLostRoot = (id: string) =>
    parentOf(id) !== undefined && !containerizer.overview().some((each) => each.id === rootOf(id));

  const launch: OperatorCall['handle'] = async (payload) => {
    const { id, config } = parseLaunch(payload);
    const handle = await containerizer.launch(id, config).catch((error) => {
      if (codeOf(error) === 'CLOSED') throw error;
      onLaunchError();
      log.warn('launch failed', { id, error: messageOf(error) });
      if (mayPass(error)) throw error;
      const isForRequest =
        codeOf(error) === 'LIMIT_UNENFORCEABLE' && Object.keys(config.requests ?? {}).length > 0;
      throw new HttpError(400, `${messageOf(error)}${isForRequest ? MEASURE_ONLY : ''}`);
    });
    if (handle.alreadyLaunched) return { status: 202 };
    if (!parentOf(id) && !ownerOf(id)) terminations.follow(id);
    return undefined;
  };

  const wait: OperatorCall['handle'] = async (payload, { request: { socket } }) => {
    const id = fromContainerId(checkShape(TARGET, payload, 'wait_container').container_id);
    if (hasLostRoot(id) || socket.destroyed) throw notFound(id);
    const abandoned = defer<unknown>();
    socket.once('close', abandoned.resolve);
    const ending = await terminations
      .wait(id, abandoned.promise)
      .finally(() => socket.off('close', abandoned.resolve));
    if (!ending) throw notFound(id);
    if (ending.failure) throw new HttpError(500, ending.failure);
    return { result: toWaitResult(ending) };
  };

  const kill: OperatorCall['handle'] = async (payload) => {
    const { container_id, signal = SIGKILL } = checkShape(KILL, payload, 'kill_container');
    const id = fromContainerId(container_id);
    if (!(await containerizer.kill(id, signal))) throw notFound(id, ', or it has ended');
    return undefined;
  };

  const remove: OperatorCall['handle'] = async (payload) => {
    const id = fromContainerId(checkShape(TARGET, payload, 'remove_container').container_id);
    const parent = parentOf(id);
    if (hasLostRoot(id)) throw new HttpError(500, `The root container "${rootOf(id)}" is gone. Remove that.`);
    if (!parent && ownerOf(id)) throw new HttpError(500, `Container "${id}" belongs to a framework.`);
    await containerizer.remove(id).catch((error) => {
      if (codeOf(error) === 'CONTAINER_RUNNING')
        throw new HttpError(500, `Container "${id}" is still running. Kill it and wait for it first.`);
      if (codeOf(error) !== 'UNKNOWN_CONTAINER') throw error;
    });
    if (!parent) await terminations.forget(id);
    return undefined;
  };

  return {
    LAUNCH_CONTAINER: { access: 'control', handle: launch },
    WAIT_CONTAINER: { access: 'read', handle: wait },
    KILL_CONTAINER: { access: 'control', handle: kill },
    REMOVE_CONTAINER: { access: 'control', handle: remove },
  };
}
