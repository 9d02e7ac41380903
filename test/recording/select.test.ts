import { describe, expect, test } from 'vitest';
import { select } from '../../lib/recording/select.js';
import { rowsOf, targetNote } from '../support/recordings.js';

const column = (name: string, intervalSeconds: number) => ({ name, intervalSeconds });
const HEADER = {
  columns: [column('fast', 1), column('slow', 10)],
  children: [{ kind: 'thread', columns: [column('fast', 1)] }],
};
const EVERYTHING = { fromSeconds: -Infinity, toSeconds: Infinity, targets: [] };

/** Each row is `[target, tick]`, and is read a little after its tick. */
function readings(rows: number[][], name = 'fast') {
  const ticks = Float64Array.from(rows, ([, tick]) => tick);
  const timeSeconds = ticks.map((tick) => tick * (name === 'fast' ? 1 : 10) + 0.1);
  const targetIds = Uint32Array.from(rows, ([id]) => id);
  return {
    type: 'readings',
    length: rows.length,
    timeSeconds,
    ticks,
    targetIds,
    columns: { [name]: ticks },
    coverage: {},
  };
}

describe('--target', () => {
  const thread = (id: number, name: string, parent: number) => ({
    ...targetNote(id, name),
    kind: 'thread',
    parent,
  });
  const entries = [
    targetNote(0, 'sh'),
    targetNote(1, 'db'),
    thread(2, 'worker', 0),
    thread(3, 'worker', 1),
    thread(4, 'vacuum', 1),
    targetNote(0, 'web'),
    readings([0, 1].map((id) => [id, 0])),
    { ...readings([2, 3, 4].map((id) => [id, 0])), childKind: 'thread' },
  ];

  test.for([
    ['db', [1, 3, 4], [1, 3, 4]],
    ['web', [0, 2], [0, 2]],
    ['vacuum', [1, 4], [4]],
    ['worker', [0, 2, 1, 3, 0], [2, 3]],
  ])('%s gives the notes of %j and the readings of %j', ([text, noted, read]) => {
    const rows = rowsOf([...select(entries, { ...EVERYTHING, targets: [text] }, HEADER)]);
    expect(rows.filter(({ type }) => type).map(({ id }) => id)).toEqual(noted);
    const expected = read.map((id) => ({ id, childKind: id > 1 ? 'thread' : undefined }));
    expect(rows.filter(({ type }) => !type)).toMatchObject(expected);
  });
});

describe('the losses of a range', () => {
  const both = (...ticks: number[]) =>
    ticks.flatMap((tick) => [
      [0, tick],
      [1, tick],
    ]);
  const lost = (timeSeconds: number, losses) => ({
    type: 'lost',
    timeSeconds,
    missed: 0,
    dropped: 0,
    discarded: 0,
    ...losses,
  });
  // Ticks 3 and 4 were missed, target 1 was slow at tick 7, and ticks 11 to 18 were dropped.
  const entries = [
    targetNote(0, 'a'),
    targetNote(1, 'b'),
    readings([[0, 0]], 'slow'),
    readings([...both(0, 1, 2, 5, 6), [0, 7], ...both(8, 9, 10)]),
    readings([[0, 1]], 'slow'),
    lost(10.5, { missed: 2, discarded: 1 }),
    readings(both(19, 20)),
    readings([[0, 2]], 'slow'),
    lost(20.5, { dropped: 8 }),
  ];

  test.for([
    [{}, [2, 8, 1]],
    [{ fromSeconds: 0 }, [2, 8, 1]],
    [{ fromSeconds: 2, toSeconds: 6 }, [2, 0, 0]],
    [{ fromSeconds: 3.5, toSeconds: 8.5 }, [1, 0, 1]],
    [{ fromSeconds: 3.5, toSeconds: 8.5, targets: ['a'] }, [1, 0, 0]],
    [{ fromSeconds: 8, toSeconds: 11 }, [0, 0, 0]],
    [{ fromSeconds: 12, toSeconds: 15 }, [0, 3, 0]],
  ])('%j has %j missed, dropped and discarded', ([range, expected]) => {
    const notes = [...select(entries, { ...EVERYTHING, ...range }, HEADER)].filter(
      ({ type }) => type === 'lost',
    );
    const sum = (kind: string) => notes.reduce((total, note) => total + note[kind], 0);
    expect(['missed', 'dropped', 'discarded'].map(sum)).toEqual(expected);
  });
});
