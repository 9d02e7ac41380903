import { posix } from 'node:path';
import { emitKeypressEvents } from 'node:readline';
import { PassThrough } from 'node:stream';
import fc from 'fast-check';
import stringWidth from 'string-width';
import { expect } from 'vitest';
import { TopFigures } from '../../lib/cli/top/entry.js';
import { layOut } from '../../lib/cli/top/layout.js';
import { View } from '../../lib/cli/top/view.js';
import { anyText, checkProperties } from './support.js';

const SEQUENCES = ['[A', '[B', '[C', '[D', '[5~', '[6~', '[H', '[F', '[1;5A', '[200~', 'OP', '\x1b', ''].map(
  (rest) => `\x1b${rest}`,
);
const keys = fc.array(
  fc.oneof(
    { weight: 4, arbitrary: fc.constantFrom(...'jkgGrta1H/?hpcmn<>\t\r\x7f\x15', ...SEQUENCES) },
    anyText,
  ),
  { size: 'medium' },
);

/** Each entry is the parent of the next two. */
function treeOf(names: string[], identify) {
  const entries = [];
  for (const [index, name] of names.entries()) {
    const parent = entries[(index - 1) >> 1];
    entries.push({
      name,
      detail: name,
      label: () => name,
      parent,
      total: new TopFigures(),
      own: new TopFigures(),
      whyAbsent: () => undefined,
      ...identify(index, parent),
    });
  }
  return { entries, find: (key) => entries.find(({ path, pid }) => key === (path ?? pid)) };
}

function viewOf(names: string[]): View {
  const cgroups = treeOf(['/', ...names], (index, parent) => ({
    kind: 'cgroup',
    path: parent ? posix.join(parent.path, `${index}`) : '/',
  }));
  const processes = treeOf(names, (index) => ({
    kind: 'process',
    pid: index + 1,
    user: names[index],
    command: names[index],
  }));
  const machine = {
    cgroups,
    processes: { ...processes, exited: [] },
    threads: { of: () => [] },
    membersOf: () => new Set([1, 2]),
  };
  const view = new View(
    machine,
    { subject: 'cgroups', cgroup: '/', filter: '' },
    { sort: 'cpu', isReversed: false, isFlat: false },
    '/',
  );
  view.refresh();
  return view;
}

function type(view: View, typed: string[], afterEach = () => {}): void {
  const input = new PassThrough();
  emitKeypressEvents(input);
  input.on('keypress', (_, key) => {
    view.press(key);
    afterEach();
  });
  for (const text of typed) input.emit('data', Buffer.from(text));
}

checkProperties({
  'after any keys the cursor is on a row, and the screen is exactly full of plain text': fc.property(
    fc.array(anyText, { maxLength: 8 }),
    keys,
    fc.record({ width: fc.integer({ min: 1, max: 120 }), height: fc.integer({ min: 1, max: 12 }) }),
    (names, typed, size) => {
      const view = viewOf(names);
      type(view, typed, () => expect(view.selected !== undefined).toBe(view.rows.length > 0));
      const lines = layOut(
        view,
        {
          cpuPercent: 50,
          usedBytes: Number.NaN,
          totalBytes: 2 ** 30,
          cacheBytes: 2 ** 20,
          loads: [1, 2, 3],
          cpus: [],
        },
        size,
      ).map(({ text }) => text);
      expect(lines.map((line) => stringWidth(line))).toEqual(Array(size.height).fill(size.width));
      expect(lines.join('')).not.toMatch(/\p{Cc}/u);
    },
  ),

  'a filter is what was typed, less what was rubbed out': fc.property(
    fc.array(fc.constantFrom(...'qjG/? é日😀\x7f')),
    (typed) => {
      const view = viewOf(['a']);
      type(view, ['/', ...typed]);
      const kept = [];
      for (const key of typed) {
        if (key === '\x7f') kept.pop();
        else kept.push(key);
      }
      expect(view.place.filter).toBe(kept.join(''));
    },
  ),
});
