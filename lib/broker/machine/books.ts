import { Allocator } from './allocator.js';
import { Context, type Surroundings } from './context.js';
import { Frameworks } from './frameworks.js';
import { ResourceLedger } from './ledger.js';
import { Offers } from './offers.js';
import { Tasks } from './tasks.js';
import { Updates } from './updates.js';
import { Volumes } from './volumes.js';

/** All of the broker's state. The calls that cut across its parts are functions of this. */
export interface Books {
  readonly agentId: string;
  readonly context: Context;
  readonly ledger: ResourceLedger;
  readonly allocator: Allocator;
  readonly frameworks: Frameworks;
  readonly offers: Offers;
  readonly updates: Updates;
  readonly tasks: Tasks;
  readonly volumes: Volumes;
}

export function emptyBooks(surroundings: Surroundings, agentId: string): Books {
  const context = new Context(surroundings);
  const ledger = new ResourceLedger(context.settings.resources);
  const frameworks = new Frameworks(context);
  const allocator = new Allocator(context, ledger, (holder, resources) => offers.make(holder, resources));
  const offers: Offers = new Offers(context, frameworks, allocator);
  const updates = new Updates(context, frameworks);
  const tasks = new Tasks(context, frameworks, allocator, updates);
  return {
    agentId,
    context,
    ledger,
    allocator,
    frameworks,
    offers,
    updates,
    tasks,
    volumes: new Volumes(context),
  };
}
