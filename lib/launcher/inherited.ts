import type { Command, Word } from './protocol.js';

/** What the CLI's caller would have passed on to the command, where this process no longer has it. */
export interface InheritedState {
  /** `NAME=value` entries, in order. */
  readonly environ?: readonly Word[];
}

/** These come before any command that adds to the environment. native/launcher/inherited.cc reads `inherit`. */
export function commandsToInherit({ environ }: InheritedState): Command[] {
  return environ ? [['environ', ...environ]] : [];
}
