// Reads the names that V8 writes in a perf map, such as `JS:*spin /a/b.js:3:14`.
import { fileURLToPath } from 'node:url';

/** A function as V8 ran it, before any source map. */
export interface V8Function {
  /** It is empty for an anonymous one. */
  readonly name: string;
  readonly file?: string;
  /** Both count from 1. */
  readonly line?: number;
  readonly column?: number;
  readonly isInterpreted?: boolean;
}

export const TOP_LEVEL = '(top level)';

/** The mark is the tier: `~` interpreted, `^` baseline, `+` Maglev and `*` TurboFan. */
const FUNCTION = /^(JS|LazyCompile|Function|InterpretedFunction|Script|Eval):([~^]|o?[+*]'?)?(.*)$/s;
const POSITION = /:(\d+)(?::(\d+))?$/;
const WEB_ASSEMBLY = /^(.*)-\d+-(?:liftoff|turbofan)$/s;
/** Node 24 writes the first form, and earlier ones the second. */
const REGULAR_EXPRESSION = /^RegExp(?:\.[<>] src: '(.*)' flags: '(\w*)'|:(.*))$/s;
/**
 * Only a space parts the name from the script, and either can hold spaces. A method named `GET /users` is more common
 * than a directory whose name ends in a space, so the script begins at the last place at which one could.
 */
const BEFORE_PATH = /^(.*) ((?:\/|node:|[a-z][\w+.-]*:\/\/).*)$/s;
const BEFORE_OTHER_SCRIPT = /^((?:[gs]et (?!\[))?\S*) (.*)$/s;

/** An ES module is named by its URL. */
export function pathOf(script: string): string {
  try {
    return script.startsWith('file:') ? fileURLToPath(script) : script;
  } catch {
    return script;
  }
}

/** Nothing for one of V8's builtins, or for the code of another JIT. */
export function parseV8Entry(entry: string): V8Function | undefined {
  const pattern = REGULAR_EXPRESSION.exec(entry);
  if (pattern) return { name: `RegExp /${pattern[1] ?? pattern[3]}/${pattern[2] ?? ''}` };
  const [, tag, tier, text = ''] = FUNCTION.exec(entry) ?? [];
  if (tag === undefined) return undefined;
  const position = POSITION.exec(text);
  const rest = text.slice(0, position?.index);
  const parts = position && (BEFORE_PATH.exec(rest) ?? BEFORE_OTHER_SCRIPT.exec(rest));
  if (!parts) return tag === 'JS' ? { name: WEB_ASSEMBLY.exec(text)?.[1] ?? text } : undefined;
  const [, name = '', script = ''] = parts;
  const [line, column] = [Number(position[1]), position[2] === undefined ? undefined : Number(position[2])];
  // V8 wraps a CommonJS module in a function that has no name and begins with the file.
  const isTopLevel = name === '' && (tag === 'Script' || tag === 'Eval' || (line === 1 && column === 1));
  return {
    name: isTopLevel ? TOP_LEVEL : name,
    file: pathOf(script) || undefined,
    line,
    column,
    isInterpreted: tier === '~',
  };
}
