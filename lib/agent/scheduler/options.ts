import { invalidArgument } from '../../common/errors.js';
import { parseNumber } from '../../resources/quantities.js';
import { checkRole } from '../../resources/roles.js';
import { duration, type OptionTable } from '../config/option.js';

/** A mapping in the file comes as JSON. */
function pairsOf(given: string): unknown[][] {
  if (!given.startsWith('{')) return given.split(',').map((pair) => /^(.*)=(.*)$/.exec(pair)?.slice(1) ?? []);
  try {
    return Object.entries(JSON.parse(given));
  } catch {
    return [[]];
  }
}

function parseWeights(given: string, name: string): Record<string, number> {
  const weights = new Map<string, number>();
  for (const [spaced, weight] of pairsOf(given.replace(/,\s*$/, ''))) {
    if (spaced === undefined) throw invalidArgument(`${name}: give roles and weights, as in ci=2,batch=0.5.`);
    const role = `${spaced}`.trim();
    checkRole(role);
    if (weights.has(role)) throw invalidArgument(`${name}: the role "${role}" is given twice. Keep one.`);
    weights.set(role, parseNumber(`${weight}`.trim(), `${name}: ${role}`, { from: 0.000001, to: 1e9 }));
  }
  return Object.fromEntries(weights);
}

// biome-ignore format: one option to a line
export const SCHEDULER_OPTIONS = {
  allocationInterval: { ...duration(), default: '1s', description: 'the longest between two rounds of offers' },
  offerTimeout: { ...duration(), description: 'rescind an offer that is not answered in this time (default: never)' },
  weights: { value: 'role=weight,...', parse: parseWeights, description: "roles' shares of the host, as in ci=2,batch=0.5 (default: 1 each)" },
  heartbeatInterval: { ...duration({ fromMs: 10 }), default: '5s', description: "between HEARTBEAT events on a framework's stream" },
  recoveryTimeout: { ...duration({ fromMs: 0 }), default: '10m', description: 'the least time that a framework has to subscribe again after a restart' },
  containerDiskWatchInterval: { ...duration({ fromMs: 10 }), default: '15s', description: "between checks of volumes' sizes" },
} satisfies OptionTable;
