// Mesos's text form: `cpus:1;mem:128;ports:[31000-32000];disk(db):2048;zones:{a,b}`.
import { invalidArgument } from '../common/errors.js';
import { quoted } from './quoted.js';
import { coalesce, type Range } from './ranges.js';
import { checkRange, type Reservation, type Resource } from './resource.js';
import { DEFAULT_ROLE } from './roles.js';

export type Value = Pick<Resource, 'scalar' | 'ranges' | 'set'>;

export const DECIMAL = /^[+-]?(\d+(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i;

const itemsOf = (list: string) => list.split(',').filter(Boolean);

function parseRange(name: string, text: string): Range {
  const [, begin, end] = /^(\d+)-(\d+)$/.exec(text) ?? [];
  return checkRange(name, [Number(begin), Number(end)]);
}

export function parseValue(name: string, spaced: string): Value {
  const text = spaced.replace(/\s/g, '');
  if (DECIMAL.test(text)) return { scalar: Number(text) };
  const [, ranges, set] = /^(?:\[([^[\]{}]*)\]|\{([^[\]{}]*)\})$/.exec(text) ?? [];
  if (ranges !== undefined)
    return { ranges: coalesce(itemsOf(ranges).map((each) => parseRange(name, each))) };
  if (set !== undefined) return { set: [...new Set(itemsOf(set))] };
  const unit = name === 'mem' || name === 'disk' ? ' of MB' : '';
  const fault = /[[\]{}]/.test(text) ? 'has unbalanced brackets' : `is not a number${unit}`;
  throw invalidArgument(
    `resource ${quoted(name)}: ${quoted(text)} ${fault}. Give a value such as 1.5, [31000-32000] or {a,b}.`,
  );
}

function parseItem(item: string): Resource {
  const [label = '', value, ...rest] = item.split(':');
  if (value === undefined || rest.length > 0)
    throw invalidArgument(`resources: ${quoted(item)} needs exactly one ":", as in cpus:1;mem:128.`);
  const [, name, role = DEFAULT_ROLE] = /^([^()[\]{}]*)(?:\(([^()]*)\))?$/.exec(label) ?? [];
  if (name === undefined)
    throw invalidArgument(`resources: ${quoted(label)} has unbalanced brackets. Write name or name(role).`);
  if (name === '') throw invalidArgument(`resources: ${quoted(item)} has no name.`);
  return {
    name,
    ...parseValue(name, value),
    ...(role !== DEFAULT_ROLE && { reservation: { type: 'static', role } }),
  };
}

/** Reads the syntax only: `checkResources` judges the values. */
export function parseText(text: string): Resource[] {
  return text.replace(/\s/g, '').split(';').filter(Boolean).map(parseItem);
}

/** With all that can tell it from another of its role, so that a refusal shows why the two do not match. */
function formatReservation({ role, type, principal, labels = [] }: Reservation): string {
  const details = labels.map(({ key, value }) => (value === undefined ? key : `${key}=${value}`));
  if (principal !== undefined) details.unshift(`by ${principal}`);
  return (type === 'dynamic' ? [role, type, ...details] : [role]).join(', ');
}

/** The text form cannot say that a reservation is dynamic, or what is a volume: those parts are for reading. */
export function formatResource({ name, scalar, ranges, set, reservation, volume }: Resource): string {
  const role = reservation ? `(${formatReservation(reservation)})` : '';
  const use = volume ? `[${volume.id}:${volume.containerPath}${volume.shared ? ', shared' : ''}]` : '';
  const value = ranges ? `[${ranges.map((range) => range.join('-'))}]` : set ? `{${set}}` : scalar;
  return `${name}${role}${use}:${value}`;
}
