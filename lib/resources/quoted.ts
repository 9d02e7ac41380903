import { printable } from '../common/text.js';

const LONGEST = 80;

/** A user's value, fit to stand in a message. */
export function quoted(value: unknown): string {
  if (typeof value === 'object' && value !== null) return Array.isArray(value) ? 'a list' : 'an object';
  if (typeof value !== 'string') return typeof value === 'function' ? 'a function' : String(value);
  return `"${printable(value.length > LONGEST ? `${value.slice(0, LONGEST)}...` : value)}"`;
}
