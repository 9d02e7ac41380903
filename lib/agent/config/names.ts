import type { OptionTable } from './option.js';

export const kebabCase = (key: string) => key.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
export const snakeCase = (key: string) => kebabCase(key).replaceAll('-', '_');
export const variableOf = (key: string) => `ISOMETER_${snakeCase(key).toUpperCase()}`;

/** `work_dir`, `work-dir` and `workDir` are one name. */
const fold = (name: string) => name.replace(/[-_\s]/g, '').toLowerCase();

/** The key of the option that goes by this name, in any spelling. */
export function keyOf(options: OptionTable, name: string): string | undefined {
  const isNamed = (key: string) => [key, ...(options[key]?.aliases ?? [])].map(fold).includes(fold(name));
  return Object.keys(options).find(isNamed);
}
