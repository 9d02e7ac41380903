import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Duplex } from 'node:stream';
import { fileURLToPath } from 'node:url';
import { ignore } from '../common/promises.js';
import { launcherPath } from '../native/addon.js';
import { explain } from './failure.js';
import { commandsToInherit, type InheritedState, withStreams } from './inherited.js';
import { type Command, encode, type Word } from './protocol.js';

export interface PlainCommand {
  readonly argv: readonly string[];
  readonly cwd?: string | URL;
  /** Changes to the environment. Undefined takes a variable away. */
  readonly env: NodeJS.Dict<string>;
  readonly streams: readonly ('inherit' | 'ignore')[];
  readonly signal?: AbortSignal;
}

/** Leaves out the variables that `changes` sets to undefined. */
function withoutVariables(state: InheritedState, changes: NodeJS.Dict<string>): InheritedState {
  const removed = new Set(Object.keys(changes).filter((name) => changes[name] === undefined));
  if (removed.size === 0) return state;
  const isKept = (entry: Word) => !removed.has(`${entry}`.split('=', 1)[0] ?? '');
  return { ...state, environ: state.environ?.filter(isKept) };
}

/**
 * Runs a command as our own child, in no container, with the state that it would have inherited. `spawn` can pass
 * on little of that, so it starts the launcher's program, which restores the state and becomes the command.
 */
export async function runInheriting(
  { argv, cwd, env, streams, signal }: PlainCommand,
  state: InheritedState,
): Promise<Pick<ChildProcess, 'exitCode' | 'signalCode'>> {
  const { stdio, inherited } = withStreams(withoutVariables(state, env), streams);
  const child = spawn(launcherPath(), ['--exec', `${stdio.length}`], {
    env: inherited.environ ? {} : { ...process.env, ...env },
    stdio: [...Array.from(stdio, (entry) => entry ?? 'ignore'), 'pipe'],
    signal,
  });
  const changes = Object.entries(env).flatMap(([name, value]): Command[] =>
    value === undefined ? [] : [['setenv', name, value]],
  );
  if (cwd) changes.push(['cwd', cwd instanceof URL ? fileURLToPath(cwd) : cwd]);
  let failure = '';
  // There is none if `spawn` ran out of descriptors.
  const channel = child.stdio?.[stdio.length] as Duplex | undefined;
  channel
    ?.on('error', ignore)
    .setEncoding('utf8')
    .on('data', (text) => {
      failure += text;
    })
    .write(encode([...commandsToInherit(inherited), ...changes, ['argv', ...argv]]));
  await once(child, 'close');
  if (failure) throw explain(JSON.parse(failure));
  return child;
}
