import type { Command, Word } from './protocol.js';

export type StreamState = 'closed' | 'blocking' | 'non-blocking';

/** What the CLI's caller would have passed on to the command, where this process no longer has it. */
export interface InheritedState {
  /** `NAME=value` entries, in order. */
  readonly environ?: readonly Word[];
  /** In hexadecimal, as /proc/PID/status shows them. By default no signal is ignored or blocked. */
  readonly signals?: { readonly ignored: string; readonly blocked: string };
  /** The soft limit on open files, in decimal. It is the one limit that Node changes. */
  readonly openFiles?: string;
  /** Of descriptors 0, 1 and 2. They block by default. */
  readonly streams?: readonly StreamState[];
  /** Those above 2 that Node has marked close-on-exec. The caller's others reach the command by themselves. */
  readonly descriptors?: readonly number[];
}

/** The `stdio` and the state of a command with these standard streams. Only one that is inherited keeps its state. */
export function withStreams<Stream>(state: InheritedState, streams: readonly Stream[]) {
  const stdio: (Stream | number)[] = [...streams];
  for (const fd of state.descriptors ?? []) stdio[fd] = fd;
  const states = state.streams?.map((each, fd) => (streams[fd] === 'inherit' ? each : 'blocking'));
  return { stdio, inherited: { ...state, streams: states } satisfies InheritedState };
}

/** These come before any command that adds to the environment. native/launcher/inherited.cc reads `inherit`. */
export function commandsToInherit({ environ, signals, openFiles, streams }: InheritedState): Command[] {
  const commands: Command[] = [];
  if (environ) commands.push(['environ', ...environ]);
  if (signals) commands.push(['inherit', 'signals', signals.ignored, signals.blocked]);
  if (openFiles) commands.push(['inherit', 'open-files', openFiles]);
  if (streams) commands.push(['inherit', 'streams', ...streams]);
  return commands;
}
