// The one way in which a test may skip: for something that the machine lacks, unless CI says that it has it.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { CAPABILITIES, FAMILIES } from './capabilities.js';
import { projectRoot } from './programs.js';

const TABLE = 'scripts/ci/machines.txt';

/** For each row of the table, the capabilities and the machines that have them. */
export const DECLARATIONS = readFileSync(join(projectRoot, TABLE), 'utf8')
  .split('\n')
  .filter((row) => /^\w/.test(row))
  .map((row) => row.split(' = ').map((words) => words.trim().split(/\s+/)))
  .map(([names, machines]) => ({ names, machines }));

/** What the table says of the machines that ISOMETER_TEST_MACHINE names. */
export function declared(): string[] {
  return (process.env.ISOMETER_TEST_MACHINE?.match(/\S+/g) ?? []).flatMap((machine) => {
    const rows = DECLARATIONS.filter(({ machines }) => machines.includes(machine));
    if (rows.length === 0) throw new Error(`${TABLE} has no machine called ${machine}`);
    return rows.flatMap(({ names }) => names);
  });
}

/** What a name means, and its probe. `no:NAME` is the lack of NAME. */
export function capability(name: string): [string, () => unknown] {
  const [, family, member] = /^(\w+):(.+)/.exec(name) ?? [];
  if (family === 'no') {
    const [what, probe] = capability(member);
    return [`a machine that lacks ${what}`, () => !probe()];
  }
  const found = CAPABILITIES[name] ?? FAMILIES[family]?.(member);
  if (!found) throw new Error(`test/support/capabilities.ts has no capability called ${name}`);
  return found;
}

const probed = new Map<string, boolean>();

/** For a test that expects one thing with a capability and another without. It throws if a declared one is lacking. */
export function has(name: string): boolean {
  const [what, probe] = capability(name);
  if (!probed.has(name)) probed.set(name, Boolean(probe()));
  if (!probed.get(name) && declared().includes(name))
    throw new Error(`this needs ${what}, which is lacking though ${TABLE} declares ${name} here`);
  return probed.get(name);
}

/** Skips the test unless the machine has all of these. */
export function need(context, ...names: string[]): void {
  for (const name of names) if (!has(name)) context.skip(`needs ${capability(name)[0]}`);
}
