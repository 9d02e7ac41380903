import { expect, test } from 'vitest';
import { seriesOf } from '../../lib/recording/series.js';
import { newTrack } from '../../lib/recording/tracks.js';

/** The spans of CPU time on two cores, from `[second, used]` readings that are due each second. */
function spansOf(readings) {
  const columns = [{ name: 'cpu.userSeconds', unit: 'seconds', kind: 'counter', intervalSeconds: 1 }];
  const spans = [];
  const sink = { span: (...span) => spans.push(span), gap: (...span) => spans.push([...span, 'gap']) };
  const track = newTrack(seriesOf({ columns, cpus: 2 })[0], sink);
  for (const [second, used] of readings) track.read(second, second, used);
  track.finish();
  return spans;
}

// biome-ignore format: one case to a line
test.for([
  ['the next span', [[0, 0], [1, 3], [2, 4], [3, 4.5]], [[0, 2, 2], [2, 3, 0.5]]],
  ['a gap that follows', [[0, 0], [1, 3], [3, 6], [4, 7]], [[0, 3, 2, 'gap'], [3, 4, 1]]],
  ['the span before, at the end', [[0, 0], [1, 0.5], [2, 1.5], [3, 4.5]], [[0, 1, 0.5], [1, 3, 2]]],
])('more CPU time than the machine has is shared with %s, and none is lost', ([, readings, spans]) => {
  expect(spansOf(readings)).toEqual(spans);
});
