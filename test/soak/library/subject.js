import { fork } from 'node:child_process';
import { once } from 'node:events';
import { STEADY_V8 } from '../memory.js';

/** As in the agent. Left alone, V8 keeps tens of MiB of garbage, which would hide a leak. */
const SMALL_HEAP = ['--max-semi-space-size=1', '--heap-growing-percent=30'];

/** The parent's side of main.js. */
export async function startLibrary({ directory, env, canLimit }) {
  const child = fork(`${import.meta.dirname}/main.js`, { env, execArgv: [...SMALL_HEAP, ...STEADY_V8] });
  await once(child, 'message');
  const heard = (word) => new Promise((resolve) => child.on('message', (said) => said === word && resolve()));
  return {
    child,
    async begin(signal, report) {
      child.send({ directory, canLimit });
      const [names] = await once(child, 'message');
      child.on('message', ({ round }) => round && report(round));
      signal.addEventListener('abort', () => child.connected && child.send('stop'));
      return { names, finished: heard('closed') };
    },
  };
}
