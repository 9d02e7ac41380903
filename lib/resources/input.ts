import { invalidArgument, messageOf } from '../common/errors.js';
import { parseSize } from '../metrics/units.js';
import { parseJson } from './json-form.js';
import { BYTES_PER_MB, checkResources, type Resource } from './resource.js';
import { DECIMAL, parseText, parseValue, type Value } from './text-form.js';

/** Unreserved resources by name, as in `{ cpus: 1, mem: '1GiB', ports: '[80-81]' }`. A bare size is in MB. */
export type Amounts = Readonly<Record<string, number | string | undefined>>;

function readText(text: string): Resource[] {
  if (!text.trimStart().startsWith('[')) return parseText(text);
  let list: unknown;
  try {
    list = JSON.parse(text);
  } catch (error) {
    throw invalidArgument(`resources: this starts like a JSON list, but is not one: ${messageOf(error)}.`);
  }
  return parseJson(list);
}

function readAmount(name: string, amount: number | string): Value {
  if (typeof amount !== 'string') return { scalar: amount };
  if ((name !== 'mem' && name !== 'disk') || DECIMAL.test(amount.trim())) return parseValue(name, amount);
  return { scalar: parseSize(amount, `resource "${name}"`) / BYTES_PER_MB };
}

/** Every entry as it was given, checked, with the empty ones kept. */
export function readResources(input: string | Amounts | readonly Resource[]): Resource[] {
  if (typeof input === 'string') return checkResources(readText(input));
  if (Array.isArray(input)) return checkResources(input);
  if (typeof input !== 'object' || input === null)
    throw invalidArgument("resources must be given as in 'cpus:1;mem:128' or { cpus: 1, mem: 128 }.");
  return checkResources(
    Object.entries(input as Amounts).flatMap(([name, amount]) =>
      amount === undefined ? [] : [{ name, ...readAmount(name, amount) }],
    ),
  );
}
