import { expect, test } from 'vitest';
import { SCHEDULER_OPTIONS } from '../../../lib/agent/scheduler/options.js';
import { readRecords } from '../../../lib/agent/scheduler/recordio.js';

const weights = (text: string) => SCHEDULER_OPTIONS.weights.parse(text, '--weights');

test.for(['ci=2,a/b=0.5', ' ci = 2 , a/b=.5, ', '{"ci":"2","a/b":0.5}'])(
  'the weights %s are read',
  (text) => {
    expect(weights(text)).toEqual({ ci: 2, 'a/b': 0.5 });
  },
);

test.for([
  ['ci', 'as in ci=2'],
  ['{ci: 2', 'as in ci=2'],
  ['ci=0', '--weights: ci'],
  ['ci=much', '--weights: ci'],
  ['ci=1,ci=2', 'twice'],
  ['=1', 'is not a role'],
])('the weights %s are refused', ([text, reason]) => {
  expect(() => weights(text)).toThrow(reason);
});

test('records are read in any chunking', async () => {
  const bytes = Buffer.from('10\n{"a":"é"}4\n[\n1]2\n{}');
  for (let size = 1; size <= bytes.length; size++) {
    const chunks = [];
    for (let start = 0; start < bytes.length; start += size) chunks.push(bytes.subarray(start, start + size));
    const records = [];
    for await (const record of readRecords(chunks)) records.push(record);
    expect(records).toEqual([{ a: 'é' }, [1], {}]);
  }
});
