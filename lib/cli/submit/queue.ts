// The broker favours the framework that has had the fewest offers, which among waiting commands is the newest.
// So each stands back for the earlier ones of its role that an offer would serve.
import type { AgentClient } from '../../agent/client.js';
import type { Label } from '../../resources/resource.js';
import { Resources } from '../../resources/resources.js';
import type { Claim } from './claim.js';

const CLAIM_LABEL = 'isometer.submit.resources';
/** One that has not taken its turn by then is stopped or stuck. */
const PATIENCE_MS = 2000;

interface Listed {
  id: string;
  roles: string[];
  connected: boolean;
  labels?: Label[];
  tasks: unknown[];
}

export const labelOf = ({ resources }: Claim): Label => ({
  key: CLAIM_LABEL,
  value: JSON.stringify(resources),
});

function awaitedBy({ labels }: Listed): Resources | undefined {
  try {
    return Resources.from(JSON.parse(labels?.find(({ key }) => key === CLAIM_LABEL)?.value ?? ''));
  } catch {
    return undefined;
  }
}

export class Queue {
  readonly #client: AgentClient;
  readonly #claim: Claim;
  /** By framework id, when we first stood back for it. */
  readonly #yieldedAt = new Map<string, number>();

  constructor(client: AgentClient, claim: Claim) {
    this.#client = client;
    this.#claim = claim;
  }

  /** How many are waiting ahead of us, or 0 if the offer has room for us after those of them that it serves. */
  async countAhead(ownId: string, offered: Resources): Promise<number> {
    const { frameworks } = (await this.#client.request('/state')) as { frameworks: Listed[] };
    const isWaiting = ({ id, connected, roles, tasks }: Listed) =>
      connected &&
      roles.includes(this.#claim.role) &&
      tasks.length === 0 &&
      performance.now() - (this.#yieldedAt.get(id) ?? performance.now()) < PATIENCE_MS;
    const ahead = frameworks
      .slice(
        0,
        frameworks.findIndex(({ id }) => id === ownId),
      )
      .filter(isWaiting);
    let left = offered;
    const served = ahead.filter((framework) => {
      const awaited = awaitedBy(framework);
      const taken = awaited && left.find(awaited);
      if (taken) left = left.minus(taken.filter(({ volume }) => !volume?.shared));
      return taken;
    });
    if (left.find(this.#claim.resources)) return 0;
    for (const { id } of served) if (!this.#yieldedAt.has(id)) this.#yieldedAt.set(id, performance.now());
    return ahead.length;
  }
}
