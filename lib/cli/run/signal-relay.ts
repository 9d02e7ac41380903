import { constants } from 'node:os';
import { defer, ignore } from '../../common/promises.js';
import type { Container } from '../../containers/container.js';
import { Launcher } from '../../launcher/launcher.js';

const RELAYED = ['SIGHUP', 'SIGINT', 'SIGQUIT', 'SIGTERM', 'SIGUSR1', 'SIGUSR2'] as const;
/** Without "isometer" in it, so that `pkill isometer` is not mistaken for a signal to the group. */
const WITNESS_NAME = 'signal-witness';

/**
 * Passes our signals on to the workload, once. One that was sent to the whole process group, as Ctrl-C is, has
 * reached it already. Node cannot tell who sent a signal, so an idle launcher in the group bears witness.
 */
export class SignalRelay {
  readonly #witness = startWitness();
  readonly #handler = (signal: NodeJS.Signals) => void this.#relay(constants.signals[signal]);
  readonly #container = defer<Container>();

  constructor() {
    for (const signal of RELAYED) process.on(signal, this.#handler);
  }

  deliverTo(container: Container): void {
    this.#container.resolve(container);
  }

  async close(): Promise<void> {
    await (await this.#witness)?.remove().catch(ignore);
    // Closing a terminal sends two hangups, and a late one must not cost the command's status.
    process.on('SIGHUP', ignore);
    for (const signal of RELAYED) process.off(signal, this.#handler);
  }

  async #relay(signal: number): Promise<void> {
    const noticedNanos = Number(process.hrtime.bigint());
    const wasSentToGroup = await (await this.#witness)?.request([['expect-signal', signal]]).catch(ignore);
    const container = await this.#container.promise;
    // The workload runs for a few milliseconds before we learn that it has started.
    const mayHaveIt = wasSentToGroup && noticedNanos > container.supervisor.progress.startedNanos;
    await container.signal(signal, mayHaveIt ? 'signal-if-outside-group' : 'signal');
  }
}

async function startWitness(): Promise<Launcher | undefined> {
  const witness = await Launcher.spawn({ name: WITNESS_NAME }).catch(ignore);
  witness?.request([['rename', WITNESS_NAME]]).catch(ignore);
  return witness;
}
