// Finds where a function of a compiled or minified script came from, by the script's source map.
import { readFileSync, statSync } from 'node:fs';
import { SourceMap, type SourceMapping } from 'node:module';
import { pathToFileURL } from 'node:url';
import { messageOf } from '../../common/errors.js';
import { pathOf, TOP_LEVEL, type V8Function } from './javascript-entries.js';

const MOST_FILE_MIB = 64;
const MOST_KEPT_MIB = 256;
/** About what a character of a map's `mappings` takes once it is parsed. */
const PARSED_BYTES = 24;
const MOST_SCRIPTS = 50_000;
const MOST_WARNINGS = 5;
/** How far from a function's position its name is looked for. */
const NEARBY = 200;

const MAP_COMMENT = /^\/\/[#@] sourceMappingURL=(\S+)\s*(?:\/\/.*\s*)*$/;
/** V8 puts a function at its parameters, or else at the start of an arrow function or a class. */
const FUNCTION_START = /^(?:\(|async\b|class\b|[\p{ID_Continue}$]+\s*=>)/u;
/** What can stand between the name and that position, as in `a = async function* `. */
const AFTER_NAME = /\s*(?:[=:]\s*(?:async\s*)?(?:function\s*\*?\s*)?)?$/;
const LAST_WORD = /[\p{ID_Continue}$]*$/u;

interface MappedScript {
  readonly lines: readonly string[];
  readonly map: SourceMap;
  /** The map's sources are relative to this URL, after the map's own prefix. */
  readonly base: URL;
  readonly prefix: string;
}

function readWithinLimit(path: string): string {
  const stats = statSync(path);
  if (!stats.isFile()) throw new Error('it is not a file');
  if (stats.size > MOST_FILE_MIB * 2 ** 20) throw new Error(`it is larger than ${MOST_FILE_MIB} MiB`);
  return new TextDecoder().decode(readFileSync(path));
}

function decodeDataUrl(url: string): string {
  const comma = url.indexOf(',');
  const data = url.slice(comma + 1);
  return url.slice(0, comma).endsWith(';base64')
    ? Buffer.from(data, 'base64').toString()
    : decodeURIComponent(data);
}

/** The mapping that covers a position, if one on its line does. All count from 0. */
function mappingAt(map: SourceMap, line: number, column: number) {
  const entry: Partial<SourceMapping & { name: string }> = map.findEntry(line, column);
  return entry.generatedLine === line && typeof entry.originalSource === 'string' ? entry : undefined;
}

function originOf({ lines, map, base, prefix }: MappedScript, found: V8Function): V8Function | undefined {
  const [line, column] = [(found.line ?? 0) - 1, (found.column ?? 0) - 1];
  const text = lines[line] ?? '';
  const before = text.slice(Math.max(0, column - NEARBY), column);
  const after = text.slice(column, column + NEARBY);
  const word = LAST_WORD.exec(found.name)?.[0] ?? '';
  // A file that was rewritten after V8 read it, or compiled as it was loaded, has something else at this position.
  const around = `${lines[line - 1]?.slice(-NEARBY)}${before}${after}`;
  if (!FUNCTION_START.test(after) || !(around.includes(word) || /constructor\s*$/.test(before)))
    return undefined;

  const head = before.replace(AFTER_NAME, '');
  const nameColumn = column - (before.length - head.length) - word.length;
  const nearest = word && LAST_WORD.exec(head)?.[0] === word ? mappingAt(map, line, nameColumn) : undefined;
  // A mapping that begins anywhere else has the name of something else.
  const ofName = nearest?.generatedColumn === nameColumn ? nearest : undefined;
  const { originalSource, originalLine = 0 } = ofName ?? mappingAt(map, line, column) ?? {};
  if (originalSource === undefined || originalLine < 0) return undefined;
  const source = prefix + originalSource;
  return {
    name:
      found.name.slice(0, found.name.length - word.length) +
      (typeof ofName?.name === 'string' ? ofName.name : word),
    file: URL.canParse(source, base.href) ? pathOf(new URL(source, base).href) : source,
    line: originalLine + 1,
  };
}

/** Reads each script and its map once, in bounded memory. */
export class SourceMaps {
  /** By the file's identity, which a rebuild changes and another process's view of it does not. */
  readonly #scripts = new Map<string, MappedScript | undefined>();
  readonly #warn: (message: string) => void;
  #keptBytes = 0;
  #failures = 0;

  constructor(warn: (message: string) => void) {
    this.#warn = warn;
  }

  /** Nothing if there is no map, or it cannot be trusted here. `root` is the directory that is the process's `/`. */
  originOf(found: V8Function, root = ''): V8Function | undefined {
    if (!found.file?.startsWith('/') || !found.column || found.name === TOP_LEVEL) return undefined;
    const script = this.#scriptAt(found.file, root);
    return script && originOf(script, found);
  }

  #scriptAt(file: string, root: string): MappedScript | undefined {
    let key: string;
    try {
      const { dev, ino, size, mtimeMs } = statSync(root + file);
      key = `${dev} ${ino} ${size} ${mtimeMs} ${file}`;
    } catch {
      return undefined;
    }
    if (this.#scripts.has(key) || this.#scripts.size >= MOST_SCRIPTS) return this.#scripts.get(key);
    this.#scripts.set(key, undefined);
    try {
      this.#scripts.set(key, this.#read(file, root));
    } catch (error) {
      // Many packages name a map that they do not ship.
      const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
      // The message of a syntax error quotes the file, which the reader of a recording may have no right to see.
      const why = error instanceof SyntaxError ? 'it is not JSON' : messageOf(error).replaceAll(root, '');
      if (!isMissing && this.#failures++ < MOST_WARNINGS)
        this.#warn(`the source map of ${file} was not applied: ${why}`);
    }
    return this.#scripts.get(key);
  }

  #read(file: string, root: string): MappedScript | undefined {
    const text = readWithinLimit(root + file);
    const commentAt = text.lastIndexOf(' sourceMappingURL=') - '//#'.length;
    const link = commentAt < 0 ? undefined : MAP_COMMENT.exec(text.slice(commentAt))?.[1];
    if (link === undefined) return undefined;
    const isInline = link.startsWith('data:');
    const base = isInline ? pathToFileURL(file) : new URL(link, pathToFileURL(file));
    if (base.protocol !== 'file:') return undefined;
    const json = isInline ? decodeDataUrl(link) : readWithinLimit(root + pathOf(base.href));
    let bytes = commentAt;
    const payload = JSON.parse(json, (key, value) => {
      if (key === 'mappings') bytes += PARSED_BYTES * String(value).length;
      return key === 'sourcesContent' ? undefined : value;
    });
    if (this.#keptBytes + bytes > MOST_KEPT_MIB * 2 ** 20)
      throw new Error(`the source maps would take more than ${MOST_KEPT_MIB} MiB of memory`);
    const map = new SourceMap(payload);
    this.#keptBytes += bytes;
    const prefix = payload.sourceRoot ? String(payload.sourceRoot).replace(/\/?$/, '/') : '';
    return { lines: text.slice(0, commentAt).split(/\r\n|[\n\r\u2028\u2029]/), map, base, prefix };
  }
}
