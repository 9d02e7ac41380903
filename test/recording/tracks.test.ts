import { expect, test } from 'vitest';
import { seriesOf } from '../../lib/recording/series.js';
import { newTrack } from '../../lib/recording/tracks.js';

test('more CPU time than the machine has is shared with the next span, and none is lost', () => {
  const columns = [{ name: 'cpu.userSeconds', unit: 'seconds', kind: 'counter', intervalSeconds: 1 }];
  const spans = [];
  const track = newTrack(seriesOf({ columns, cpus: 2 })[0], { span: (...span) => spans.push(span) });
  for (const [second, used] of [0, 3, 4, 4.5].entries()) track.read(second, second, used);
  track.finish();
  expect(spans).toEqual([
    [0, 2, 2],
    [2, 3, 0.5],
  ]);
});
