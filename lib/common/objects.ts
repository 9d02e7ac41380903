export function definedOnly<T extends object>(object: T): T {
  return Object.fromEntries(Object.entries(object).filter(([, value]) => value !== undefined)) as T;
}

export function pick<T, Key extends keyof T>(object: T, keys: readonly Key[]): Pick<T, Key> {
  return Object.fromEntries(keys.map((key) => [key, object[key]])) as Pick<T, Key>;
}

/** An object that is not an array. */
export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}

/** What the keys lead to, one inside another, or nothing if one is missing. */
export function valueAtPath(root: unknown, keys: readonly string[]): unknown {
  return keys.reduce((node, key) => (node as Record<string, unknown> | undefined)?.[key], root);
}
