// How a function's name is shown where there is little room, and what is left of it across builds.
import { baseName } from '../common/text.js';
import type { Frame } from './model.js';

const ADDRESS = /\+0x[\da-f]+$/;

/** Code that has no symbol is named by its file and its address, or is `[libc.so.6]` if the file could not be read. */
export const isUnnamed = ({ kind, name }: Frame) =>
  kind === 'native' && (ADDRESS.test(name) || /^\[.*\]$/.test(name));

/** As in `libc.so.6` or `server.js:12`. */
export const placeOf = ({ file, line }: Frame) => file && `${baseName(file)}${line ? `:${line}` : ''}`;

/** The name, or for an anonymous function the name and its place. */
export function fullNameOf(frame: Frame): string {
  const isAnonymous = frame.file !== undefined && /^\W?anonymous\W?$|^$/.test(frame.name);
  return isAnonymous ? `${frame.name} ${placeOf(frame)}`.trim() : frame.name;
}

const CLOSERS: Readonly<Record<string, string>> = { '<': '>', '(': ')' };
/** The brackets in these pair with nothing. A run of other text is one token too. */
const TOKENS = /operator ?(?:\(\)|<=>|<<=?|>>=?|[<>]=?|->\*?)|->|\w+|./gs;

/** With `…` for whatever is in more than `depth` brackets. If its brackets do not pair, it is unchanged. */
function collapse(name: string, depth: number): string {
  const open: { closer: string; before: string }[] = [];
  let text = '';
  for (const token of name.match(TOKENS) ?? []) {
    const closer = token.length === 1 && CLOSERS[token];
    const inner = open.at(-1);
    if (closer) {
      open.push({ closer, before: text + token });
      text = '';
    } else if (token === inner?.closer) {
      // A bracket that begins the name, as in Rust's `<Type as Trait>::method`, holds a part of the name itself.
      const level = open.length - (open[0]?.before.length === 1 ? 1 : 0);
      text = `${inner.before}${level > depth && text ? '…' : text}${token}`;
      open.pop();
    } else {
      text += token;
    }
  }
  return open.length === 0 ? text : name;
}

/** A thunk only adjusts `this` for the method that it is named after, and often holds a copy of that method's code. */
const THUNK = /^(?:non-virtual|virtual|covariant return) thunk to /;

/** Leaves out arguments, the innermost first, and then outer namespaces. It can still be longer than `length`. */
export function shortenName(wholeName: string, length: number): string {
  const name = wholeName.replace(THUNK, '');
  let short = name;
  for (let depth = 2; depth >= 0 && short.length > length; depth--) short = collapse(name, depth);
  if (short.length <= length) return short;
  const starts = [...short.matchAll(/::/g)].map(({ index }) => index);
  const start = starts.find((index) => short.length - index < length) ?? starts.at(-1);
  return start === undefined ? short : `…${short.slice(start)}`;
}

/** What compilers add to the name of a function's copy or part, and Rust's hash. They differ from build to build. */
const BUILD_SUFFIX =
  / \[clone [^\]]*\]|\.(?:cold|constprop|isra|part|llvm|lto_priv|localalias|__uniq)(?:\.\d+)?(?=$|\.)|::h[\da-f]{16}$/g;

/** The function as it would be in another build, in another directory. */
export function lastingFrameOf(frame: Frame): Frame {
  const { kind } = frame;
  const file = frame.file && baseName(frame.file);
  if (kind === 'native' && ADDRESS.test(frame.name))
    return { kind, name: `[unnamed code in ${frame.name.replace(ADDRESS, '')}]` };
  return { kind, file, name: kind === 'javascript' ? frame.name : frame.name.replace(BUILD_SUFFIX, '') };
}
