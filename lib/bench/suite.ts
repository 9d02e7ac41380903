import {
  type Document,
  isCollection,
  isMap,
  isNode,
  isScalar,
  LineCounter,
  parseDocument,
  visit,
} from 'yaml';
import { IsometerError, messageOf } from '../common/errors.js';
import type { BenchCommand, BenchOptions } from './options.js';
import { readText } from './read-text.js';
import { SUITE } from './suite-schema.js';

const FORMAT_VERSION = 1;
const MOST_PROBLEMS_SHOWN = 10;
/** Causes of syntax errors that the parser's own message would not name. */
const PASTED = [
  [/(?<=[:-]|^ *)\u00a0/m, 'replace the no-break space with a plain one'],
  [/^```/m, 'remove the Markdown fence'],
  [/^[ \t]*\/\//m, 'a comment starts with #, not //'],
] as const;

/** Where the deepest part of `path` that exists is written. */
function offsetOf(document: Document, path: readonly PropertyKey[]): number {
  let node: unknown = document.contents;
  let offset = document.contents?.range?.[0] ?? 0;
  for (const step of path) {
    if (!isCollection(node)) break;
    const key = isMap(node)
      ? node.items.find(({ key }) => isScalar(key) && key.value === step)?.key
      : undefined;
    node = node.get(step, true);
    const place = key ?? node;
    if (isNode(place)) offset = place.range?.[0] ?? offset;
  }
  return offset;
}

/** `key:` and `key: null` leave the key unset. */
function dropEmptyValues(document: Document): void {
  visit(document, {
    Pair: (_, { value }) =>
      value === null || (isScalar(value) && value.type === 'PLAIN' && /^(null|~|)$/.test(`${value.value}`))
        ? visit.REMOVE
        : undefined,
  });
}

/** Reads YAML, of which JSON is a part. */
export function loadSuite(path: string): { commands: BenchCommand[]; options: BenchOptions } {
  const text = readText(path, 'suite');
  const lineCounter = new LineCounter();
  const refusal = (problems: { offset: number; message: string }[]) => {
    const lines = problems.map(
      ({ offset, message }) => `${path}:${lineCounter.linePos(offset).line}: ${message}`,
    );
    return new IsometerError('INVALID_SUITE', lines.slice(0, MOST_PROBLEMS_SHOWN).join('\n'));
  };
  const document = parseDocument(text, {
    schema: 'failsafe',
    merge: true,
    lineCounter,
    prettyErrors: false,
    logLevel: 'error',
  });
  const [syntaxError] = [...document.errors, ...document.warnings];
  if (syntaxError) {
    const likely = PASTED.map(([pattern, message]) => ({ offset: text.search(pattern), message }));
    const found = likely.find(({ offset }) => offset >= 0);
    throw refusal([found ?? { offset: syntaxError.pos[0], message: syntaxError.message }]);
  }
  visit(document, {
    Scalar(_, { tag, range }) {
      // `! grep x` would silently lose its `!`.
      if (tag === '!')
        throw refusal([{ offset: range?.[0] ?? 0, message: 'put text that starts with ! in quotes' }]);
    },
  });
  dropEmptyValues(document);

  // First, because a later version may have keys that this one would call mistakes.
  const version = isMap(document.contents) ? document.get('version') : undefined;
  if (version !== undefined && version !== `${FORMAT_VERSION}`) {
    const message =
      Number(version) > FORMAT_VERSION
        ? `version: this isometer reads version ${FORMAT_VERSION} of the format, not ${Number(version)}. Upgrade it.`
        : `version: this is the version of the format. Write ${FORMAT_VERSION}, or leave it out.`;
    throw refusal([{ offset: offsetOf(document, ['version']), message }]);
  }

  let data: unknown;
  try {
    data = document.toJS();
  } catch (error) {
    throw refusal([{ offset: 0, message: messageOf(error) }]);
  }
  const parsed = SUITE.safeParse(data);
  if (parsed.success) {
    const { commands, version: _, ...options } = parsed.data;
    return { commands, options } as ReturnType<typeof loadSuite>;
  }
  const problems = parsed.error.issues.map((issue) => {
    const keys = issue.code === 'unrecognized_keys' ? [...issue.path, ...issue.keys.slice(0, 1)] : issue.path;
    return {
      offset: offsetOf(document, keys),
      message: `${keys.join('.') || 'the suite'}: ${issue.message}`,
    };
  });
  throw refusal(problems.sort((left, right) => left.offset - right.offset));
}
