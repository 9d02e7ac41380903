import { readFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import * as z from 'zod/mini';
import { invalidArgument, messageOf } from '../../common/errors.js';
import { didYouMean } from '../../common/suggest.js';
import type { GivenValue, OptionTable } from './option.js';
import { keyOf, snakeCase } from './option.js';

const FORMAT_VERSION = '1';

const scalar = z.union([z.string(), z.number(), z.boolean()]);
const FILE = z.record(z.string(), z.unknown());
/** Every source gives text, so that an option has one parser. */
const AS_TEXT = z.union([
  z.pipe(scalar, z.transform(String)),
  z.pipe(
    z.array(scalar),
    z.transform((items) => items.join(',')),
  ),
  z.pipe(
    z.unknown(),
    z.transform((value) => JSON.stringify(value)),
  ),
]);

/** Text as editors save it: UTF-8, or UTF-16 with a byte order mark. */
export function readTextFile(path: string, name: string): string {
  let bytes: Buffer;
  try {
    bytes = readFileSync(path);
  } catch (error) {
    throw invalidArgument(`${name}: cannot read ${path} (${messageOf(error)}).`);
  }
  try {
    if (bytes[0] === 0xfe && bytes[1] === 0xff) bytes.swap16();
    return new TextDecoder(bytes[0] === 0xff && bytes[1] === 0xfe ? 'utf-16le' : 'utf-8', {
      fatal: true,
    }).decode(bytes);
  } catch {
    throw invalidArgument(`${name}: ${path} is not UTF-8 text. Save it as UTF-8.`);
  }
}

/** Undoes what editors and web pages add: other line ends, comment lines in JSON, a no-break space after a name. */
function tidy(text: string): string {
  return text
    .replace(/\r\n?/g, '\n')
    .replace(/^[ \t]*\/\/.*/gm, '')
    .replace(/^([\w-]+:)\u00a0/gm, '$1 ');
}

/** JSON is YAML too. Scalars stay as they were typed, so that a token such as 007 or 1e5 is not made a number. */
async function parseDocument(path: string, text: string): Promise<unknown> {
  const yaml = await import('yaml');
  const document = yaml.parseDocument(text, {
    schema: 'failsafe',
    customTags: ['null'],
    prettyErrors: false,
  });
  const [fault] = [...document.errors, ...document.warnings];
  try {
    if (!fault) return document.toJS();
  } catch {
    throw invalidArgument(
      `${path}: this is not valid YAML or JSON (bad alias). Quote a value that starts with "*".`,
    );
  }
  // The line itself is not shown: it may hold a credential.
  const line = text.slice(0, fault.pos[0]).split('\n').length;
  const cause = fault.code.toLowerCase().replaceAll('_', ' ');
  throw invalidArgument(
    `${path}:${line}: this is not valid YAML or JSON (${cause}). Write one "name: value" a line, and quote a value that holds punctuation.`,
  );
}

export async function readConfigFile(
  path: string,
  options: OptionTable,
  ignoreUnknown: boolean,
): Promise<Map<string, GivenValue>> {
  const text = tidy(readTextFile(path, '--config'));
  const { data: entries } = FILE.safeParse((await parseDocument(path, text)) ?? {});
  if (!entries) throw invalidArgument(`${path}: it must map options to values, as in "port: 5051".`);
  const { version = FORMAT_VERSION, ...settings } = entries;
  if (version !== FORMAT_VERSION)
    throw invalidArgument(
      `${path}: this isometer reads version ${FORMAT_VERSION} of the format. Upgrade it.`,
    );

  const given = new Map<string, GivenValue>();
  for (const [name, value] of Object.entries(settings)) {
    const key = keyOf(options, name);
    if (key === undefined) {
      if (ignoreUnknown) continue;
      const hint =
        didYouMean(snakeCase(name), Object.keys(options).map(snakeCase)) || ' See isometer agent --help.';
      // After a missing space, the value is part of the name.
      throw invalidArgument(`${path}: there is no option "${name.split(/[:=]/)[0]}".${hint}`);
    }
    if (given.has(key)) throw invalidArgument(`${path}: ${snakeCase(key)} is given twice. Keep one.`);
    const typed = value === null ? '' : AS_TEXT.parse(value).trim();
    if (typed === '') continue;
    given.set(key, {
      text: options[key]?.isPath ? resolve(dirname(path), typed) : typed,
      name: `${path}: ${name}`,
    });
  }
  return given;
}
