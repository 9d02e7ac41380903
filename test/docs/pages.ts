import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { projectRoot } from '../support/programs.js';

export const read = (path: string) => readFileSync(join(projectRoot, path), 'utf8');

export const filesIn = (directory: string, ending: string) =>
  readdirSync(join(projectRoot, directory), { recursive: true, encoding: 'utf8' })
    .filter((name) => name.endsWith(ending))
    .map((name) => join(directory, name));

/** A page without its code blocks. */
export const proseOf = (page: string) => read(page).replace(/^```.*?^```$/gms, '');

/** The first group of each match. */
export const captures = (text: string, pattern: RegExp) =>
  Array.from(text.matchAll(pattern), (match) => match[1] as string);
