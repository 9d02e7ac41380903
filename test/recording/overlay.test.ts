import { truncateSync, writeFileSync } from 'node:fs';
import { writeFile } from 'node:fs/promises';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { packOverlay } from '../../lib/export/overlay-data.js';
import { cutOverlay, parseOverlay, readOverlay } from '../../lib/recording/overlay/read.js';
import { scratchFifo, scratchFile } from '../support/recordings.js';

/** It is 1767225600 s since the epoch. */
const HEADER = { startedAt: '2026-01-01T00:00:00.000Z' };
const MINUTE = { fromSeconds: 0, toSeconds: 60 };
const [T1, T2, T3] = ['01.250', '02.500', '04.000'].map((seconds) => `2026-01-01T00:00:${seconds}Z`);

function read(text: string, { header = HEADER, range = MINUTE, recorded = range } = {}) {
  const { overlay, warnings } = cutOverlay(parseOverlay('f', text, header), header, range, recorded);
  const series = overlay.series.map(({ name, seconds, values }) => [
    name,
    seconds.map((time, at) => [time, values[at]]),
  ]);
  const labels = overlay.labels.map(({ seconds, text }) => [seconds, text]);
  return { series: Object.fromEntries(series), labels, notes: overlay.notes, warnings };
}

function inZone(zone: string) {
  vi.stubEnv('TZ', zone);
  onTestFinished(() => void vi.unstubAllEnvs());
}

const table = (header: string, ...rows: string[]) => `${[header, ...rows].join('\n')}\n`;
const valuesOf = (...cells: string[]) =>
  Object.entries(read(table('time;v', ...cells.map((cell) => `${T1};${cell}`))).series).flatMap(
    ([name, points]) => [name, ...points.map(([, value]) => value)],
  );

describe('a table as people save it', () => {
  const plain = table('time,latency,event', `${T1},12.5,start`, `${T2},1234.75,`, `${T3},,café`);
  const semicolons = plain.replaceAll(',', ';');
  const [header, ...rows] = plain.trim().split('\n');
  const series = [
    [1.25, 12.5],
    [2.5, 1234.75],
  ];
  const labels = [
    [1.25, 'start'],
    [4, 'café'],
  ];

  test.for(
    Object.entries({
      plain,
      CRLF: plain.replaceAll('\n', '\r\n'),
      CR: plain.replaceAll('\n', '\r'),
      'no last line break': plain.trim(),
      semicolons,
      tabs: plain.replaceAll(',', '\t'),
      bars: plain.replaceAll(',', '|'),
      Markdown: table(
        '| time | latency | event |',
        '|---|---:|---|',
        ...rows.map((row) => `| ${row.replaceAll(',', ' | ')} |`),
      ),
      'sep=': `sep=~\n${plain.replaceAll(',', '~')}`,
      'decimal commas': semicolons.replaceAll('.', ','),
      'grouped digits': semicolons.replace('12.5', '12,5').replace('1234.75', '1.234,75'),
      'a quoted number': plain.replace('1234.75', '"1,234.75"'),
      'all in quotes': plain.replace(/[^,\n]+/g, '"$&"'),
      spaces: plain.replaceAll(',', ' , '),
      'a title': `Load test, 3 clients,,\n\n${plain}`,
      'a title with commas above semicolons': `Load test, 3 clients\n${semicolons}`,
      'names of groups': `Details,Values,\n${plain}`,
      comments: `# Made on 2025-12-31, by hand\n${plain.replace('start\n', `start\n# one, two, three, four\n#${T1},9,\n`)}`,
      'a comment that speaks of time': `# Time, in UTC\n${plain}`,
      'details above': `Date,Monday\nBy,me\n${plain}`,
      'a header in a comment': `# ${plain}`,
      'empty rows': `${plain.replace('start\n', 'start\n\n  \n,,\n')},,\n\n`,
      'a separator at each end': plain.replaceAll('\n', ',\n'),
      'short rows': plain.replace('1234.75,', '1234.75'),
      'another name for the time': plain.replace('time', 'Zeitpunkt'),
      "pandas' nameless index": plain.replace('time', ''),
      'the time last': table(
        'event,latency,TIME STAMP',
        ...rows.map((row) => row.split(',').reverse().join()),
      ),
      'unsorted rows': table(header, ...rows.toReversed()),
      'a word for no value': plain.replace(',,café', ',#N/A,café'),
      'a date and a time': plain.replace('time', 'date,time').replaceAll('T', ','),
      'colour codes': plain.replace('start', '\x1b[32mstart\x1b[0m'),
    }),
  )('%s', ([, text]) => {
    expect(read(text)).toEqual({ series: { latency: series }, labels, notes: [], warnings: [] });
  });

  test.for([
    ['totals', `${plain}Total,1247.25,\n`, 'line 5: "Total" is not a time'],
    [
      'totals that sum the times',
      `${plain}5301676807,1247.25,\n`,
      'line 5: "5301676807" is not a whole time',
    ],
    ['a second header', table(header, rows[0], header, ...rows.slice(1)), 'line 3: "time" is not a time'],
    ['a row with no time', `${plain},7,\n`, 'line 5: "7" has no time'],
    ['a last line that ends early', `${plain}${T3},12`, `line 5: "${T3},12" is cut short`],
    ['a last line that ends within quotes', `${plain}${T3},12,"sto`, 'is cut short'],
    [
      'a dated detail',
      `${T3},exported\n${plain}`,
      'line 1: "2026-01-01T00:00:04.000Z,exported" stands above',
    ],
  ])('%s is left out, with a warning', ([, text, warning]) => {
    expect(read(text)).toMatchObject({
      series: { latency: series },
      labels,
      warnings: [expect.stringContaining(warning)],
    });
  });

  test('without a header, the first row is kept', () => {
    expect(read(table(...rows))).toMatchObject({ series: { 'column 2': series }, labels });
    expect(read(table(`${T1},start`, `${T3},café`)).labels).toEqual(labels);
    expect(read(table('1767225601.25')).labels).toEqual([[1.25, 'event']]);
  });

  test('a row of units joins the names', () => {
    expect(read(table(header, ',ms,-', ...rows)).series).toEqual({ 'latency (ms)': series });
  });

  test('a file with a byte-order mark, through a pipe, may end within a character', async () => {
    const pipe = scratchFifo();
    const bytes = Buffer.from(`\ufeff{"time":"${T1}","v":1}\n{"time":"${T2}","msg":"é`).subarray(0, -1);
    const [overlay] = await Promise.all([readOverlay(pipe, HEADER), writeFile(pipe, bytes)]);
    expect(cutOverlay(overlay, HEADER, MINUTE)).toMatchObject({
      overlay: { title: 'fifo', series: [{ name: 'v', seconds: [1.25], values: [1] }] },
      warnings: [expect.stringMatching(/line 2: .* is cut short/)],
    });
  });
});

describe('values', () => {
  test('a decimal mark that one number proves holds for the rest', () => {
    expect(valuesOf('1,234', '0,5')).toEqual(['v', 1.234, 0.5]);
    expect(valuesOf('1,234', '0.5')).toEqual(['v', 1234, 0.5]);
    expect(valuesOf('1.234', '1 000,5', '−2')).toEqual(['v', 1234, 1000.5, -2]);
    expect(read(table('time;a;b', `${T1};1,234;0,5`)).series.a).toEqual([[1.25, 1.234]]);
    expect(read(table('time,a', `${T1},1.234`)).series.a).toEqual([[1.25, 1.234]]);
  });

  test('lengths of time take the unit of the first', () => {
    expect(valuesOf('12.5 ms', '1.1s', '250µs', '0')).toEqual(['v (ms)', 12.5, 1100, 0.25, 0]);
    expect(valuesOf('12 %', '7%')).toEqual(['v (%)', 12, 7]);
  });

  test('text among numbers is a label, and no value', () => {
    expect(read(table('time,v', `${T1},5`, `${T2},timeout`))).toMatchObject({
      series: { v: [[1.25, 5]] },
      labels: [[2.5, 'v: timeout']],
      warnings: [expect.stringContaining('line 3: "timeout" is not a number')],
    });
  });

  test('versions, addresses and counted things are text', () => {
    expect(read(table('time,version,peer,what', `${T1},1.10,192.168.100.200,3 replicas`))).toMatchObject({
      series: {},
      labels: [[1.25, 'version: 1.10 · 192.168.100.200 · 3 replicas']],
    });
  });

  test('a count of bytes as large as a time is a value, and a second time is not', () => {
    const { series, notes } = read(table('rss,time,end', '1500000000,1767225601250,1767225601300'));
    expect(series).toEqual({ rss: [[1.25, 1.5e9]] });
    expect(notes).toEqual(['The times are those of "time", and not of "end".']);
    expect(read(table('rss,start', '1500000000,1767225601250')).series).toEqual(series);
    expect(read(table('time,timestamp', `0.25,${T1}`)).series).toEqual({ time: [[1.25, 0.25]] });
  });
});

describe('JSON Lines', () => {
  const lines = (...objects) => table(...objects.map((object) => JSON.stringify(object)));

  test('a log has nested fields, and some that never change', () => {
    const same = { pid: 12, hostname: 'web' };
    const log = lines(
      { time: 1767225601250, ...same, res: { statusCode: 200 }, ok: true, took: '12.5', msg: 'done' },
      { time: 1767225602500, ...same, took: null, msg: 'deploy', tags: ['a'] },
    );
    expect(
      read(`> app start\n${log}{"time": 1767225604000, "pid": 12, "hostname": "web", "took": NaN}\n`),
    ).toEqual({
      series: { 'res.statusCode': [[1.25, 200]], took: [[1.25, 12.5]] },
      labels: [
        [1.25, 'done · ok: true'],
        [2.5, 'deploy'],
      ],
      notes: ['In every row, pid is "12", hostname is "web".'],
      warnings: ['f, line 1: "> app start" is not a JSON object, and was left out.'],
    });
  });

  test('rows that name their metric give a series for each', () => {
    const point = (metric, time, value) => ({ type: 'Point', metric, data: { time, value } });
    const text = lines(
      { type: 'Metric', metric: 'duration', data: { name: 'duration' } },
      point('duration', T1, 12.5),
      point('sent', T1, 800),
      point('duration', T2, 7),
    );
    const { series, labels } = read(text);
    expect(series).toEqual({
      duration: [
        [1.25, 12.5],
        [2.5, 7],
      ],
      sent: [[1.25, 800]],
    });
    expect(labels).toEqual([]);
  });
});

describe('times', () => {
  test.for([
    '2026-01-01T00:00:01.25Z',
    '2026-01-01 00:00:01,250+00:00',
    '2026-01-01t05:30:01.250000000+0530',
    '2025-12-31 19:00:01.25-05',
    '2026-01-01 01:00:01.25 +0100 CET',
    '[2026/01/01 00:00:01.25 UTC]',
    '20260101T000001.25Z',
    '1767225601.25',
    '1767225601,25',
    '1767225601250',
    '1767225601250000',
    '1767225601250000000',
    '1.767225601250000000e+09',
  ])('%s', (time) => {
    inZone('Asia/Tokyo');
    expect(read(table('time;v', `${time};1`)).series).toEqual({ v: [[1.25, 1]] });
  });

  test('whole seconds come with a note', () => {
    expect(read(table('1767225601,a', '1767225603,b')).notes).toEqual([
      expect.stringContaining('whole seconds'),
    ]);
  });

  const at = (time: string, options = {}, name = 'time') => read(table(`${name},v`, `${time},1`), options);

  test('without a zone, they are local or UTC, whichever falls within the recording', () => {
    inZone('Europe/Berlin');
    expect(at('2026-01-01 01:00:05')).toMatchObject({
      series: { v: [[5, 1]] },
      notes: [expect.stringContaining('local time')],
    });
    expect(at('2026-01-01 00:00:05')).toMatchObject({
      series: { v: [[5, 1]] },
      notes: [expect.stringContaining('UTC')],
    });
    const recorded = { fromSeconds: 0, toSeconds: 7200 };
    expect(() => at('2026-01-01 01:00:05', { recorded })).toThrow(
      /line 2: "2026-01-01 01:00:05" has no zone.*both/,
    );
    expect(at('2026-01-01 01:00:05', { range: recorded }, 'Time (UTC)').series.v).toEqual([[3605, 1]]);
    expect(at('2026-01-01 01:00:05', { range: recorded }, 'localTime').series.v).toEqual([[5, 1]]);
  });

  test('each has the offset of its own side of a change of the clocks', () => {
    inZone('America/New_York');
    const spring = { header: { startedAt: '2026-03-08T06:59:30Z' } };
    expect(read(table('time,v', '2026-03-08 01:59:40,1', '2026-03-08 03:00:10,2'), spring).series.v).toEqual([
      [10, 1],
      [40, 2],
    ]);
    expect(() => at('2026-03-08 02:00:10', spring)).toThrow(/line 2: .* was skipped/);

    const header = { startedAt: '2026-11-01T05:59:30Z' };
    expect(
      read(table('time,v', '2026-11-01 01:59:40,1', '2026-11-01 01:00:10,2'), { header }).series.v,
    ).toEqual([
      [10, 1],
      [40, 2],
    ]);
    expect(() => at('2026-11-01 01:59:40', { header, range: { fromSeconds: 0, toSeconds: 3700 } })).toThrow(
      /line 2: .* comes twice.* 2026-11-01T01:59:40-04:00 or 2026-11-01T01:59:40-05:00/,
    );
  });

  test('rows outside the page are counted, and a file that is all outside gives both spans', () => {
    inZone('UTC');
    const text = table('time,v', `${T1},1`, `${T2},2`, `${T3},3`);
    expect(read(text, { range: { fromSeconds: 2, toSeconds: 3 } })).toMatchObject({
      series: { v: [[2.5, 2]] },
      notes: ['Outside the time on this page: 2 of the 3 rows.'],
      warnings: [],
    });
    expect(read(text, { range: { fromSeconds: 30, toSeconds: 60 } }).warnings).toEqual([
      'f is wholly outside the recording on this page: the file is from 2026-01-01T00:00:01.250+00:00 to 2026-01-01T00:00:04+00:00, and the page from 2026-01-01T00:00:30+00:00 to 2026-01-01T00:01:00+00:00.',
    ]);
  });
});

describe('a refusal names the line, the value and the fix', () => {
  test.for(
    [
      [
        table('time,v', '01/02/2024 10:00:00,1'),
        /line 2: "01\/02\/2024 10:00:00" .*day or the month first\. Write times in ISO 8601/,
      ],
      [table('time,v', '1.79E+12,1'), /line 2: "1.79E\+12" .*lost its last digits.*Use the original/],
      [table('sent;v', '1,76723E+12;1'), /line 2: "1,76723E\+12" .*lost its last digits/],
      [table('time,v', '0.5,1', '1.5,2'), /line 2: "0.5" is not a time since the epoch/],
      [table('time,rss', '0.5,1500000000'), /line 2: "0.5" is not a time/],
      [table('time,built', `1/2/2026 0:00,${T1}`), /line 2: "1\/2\/2026 0:00" /],
      [table('time,v', '14:03:20,1'), /line 2: "14:03:20" has no date/],
      [table('date,v', '2026-01-01,1'), /line 2: "2026-01-01" has no time of day/],
      [table('time,v', '2026-01-01 00:00:01 CST,1'), /line 2: .* names its zone by letters/],
      [
        table('time,v', `${T1},1`, '2026-02-30T00:00:00Z,2', `${T2},3`),
        /line 3: "2026-02-30T00:00:00Z" is not a time/,
      ],
      [
        table('time,v', `${T1},1`, '2026-01-01T00:00:02,2', `${T2},3`),
        /line 3: .* has no zone, unlike the time on line 2/,
      ],
      [
        table('start,end,v', `${T1},${T2},1`),
        /line 2: both "start" .* and "end" .* name only the one to use "time"/,
      ],
      [table('name,v', 'a,1'), /line 2: no column holds times/],
      [
        table('time,v', `${T1},"a\r\nb"`, '', `${T2},"1,234"`, `${T3},7`),
        /line 5: "1,234" may be 1234 or 1.234.* Write it without/,
      ],
      [table('time;v', `${T1};1.234`), /line 2: "1.234" may be 1.234 or 1234/],
      [table('time,v,cpus', `${T1},1.234,"0,1"`), /line 2: "1.234" may be/],
      [
        table('time;v', `${T1};1.5`, `${T2};2,5`),
        /line 3: "2,5" and "1.5" on line 2 have different decimal marks/,
      ],
      [
        table('time,v', `${T1},12`, `${T2},1.5 s`),
        /line 3: "1.5 s" and "12" on line 2 differ in their units/,
      ],
      [table('time,v', `${T1},12,5`), /line 2: .* more fields than the header's 2\. Put quotes/],
      [table('time,v', `${T1},a`, `${T2},"b`, `${T3},c`), /line 3: a quote is opened/],
      [table('time,v', `${T1},"a`, `${T2},b`, `${T3},"c"`), /line 2: the quote .* takes in the rows below/],
      [table(`{"time":"${T1}"}`, '{"time":', `{"time":"${T2}"}`), /line 2: .* is not valid JSON/],
      [`[{"time":"${T1}"}]`, /line 1: .* jq -c '\.\[\]'/],
      [table('time,v'), /has no rows/],
      ['', /has no rows/],
      [table(`${T1}${',1'.repeat(256)}`), /line 1: an overlay may have 256 columns/],
      [table(`${T1},1`, ','.repeat(2 ** 20 + 1)), /line 2: a row may have 1 MiB/],
      ['1\n'.repeat(2_000_001), /may have 2,000,000 lines/],
    ].map(([text, message]) => ({ text, message })),
  )('$message', ({ text, message }) => {
    expect(() => read(text)).toThrow(
      expect.objectContaining({ code: 'INVALID_ARGUMENT', message: expect.stringMatching(message) }),
    );
  });

  test('too many fields, before any row is parsed', () => {
    // The parser would refuse the second row of each for another cause.
    const csv = `time,v\n${T1},1,2\n${`${T1}${',1'.repeat(249)}\n`.repeat(40_000)}`;
    const jsonLines = `{"time":"${T1}"}\n{\n${`{${'"":1,'.repeat(250)}}\n`.repeat(40_000)}`;
    for (const text of [csv, jsonLines]) expect(() => read(text)).toThrow(/may have 10,000,000 fields/);
    const quoted = `time,v\n${T1},1,2\n${`${T1},"${','.repeat(250)}"\n`.repeat(40_000)}`;
    expect(() => read(quoted)).toThrow(/line 2: .* more fields than the header's/);
  });

  test('a file that is missing, too large or not UTF-8', async () => {
    const path = scratchFile('events.csv');
    await expect(readOverlay(path, HEADER)).rejects.toThrow(/events\.csv: .*no such file/);
    writeFileSync(path, `\ufefftime\n${T1}\n`, 'utf16le');
    await expect(readOverlay(path, HEADER)).rejects.toThrow(/not UTF-8 text\. Save it/);
    truncateSync(path, 256 * 2 ** 20 + 1);
    await expect(readOverlay(path, HEADER)).rejects.toThrow(/may have 256\.0 MiB/);
  });
});

test('a million events make a small page, which keeps the extremes and the rare label', () => {
  const seconds = Array.from({ length: 1e6 }, (_, at) => at / 1e4);
  const values = seconds.map((_, at) => ({ 612345: 950, 700001: 0.5 })[at] ?? 5 + (at % 100) / 7);
  const labels = seconds.map((time, at) => ({ seconds: time, text: at === 300_007 ? 'deploy' : 'GET /' }));
  const data = packOverlay({ title: 'f', series: [{ name: 'ms', seconds, values }], labels });
  const microsOf = ({ steps, values }, value: number) =>
    steps.slice(0, values.indexOf(value) + 1).reduce((sum, step) => sum + step, 0);
  expect([950, 0.5].map((value) => microsOf(data.series[0], value))).toEqual([61_234_500, 70_000_100]);
  expect(microsOf(data.labels, data.texts.indexOf('deploy'))).toBe(30_000_700);
  expect(data.series[0].thinnedFrom).toMatchObject({ count: 1e6, peak: 950, peakAtSeconds: 61.2345 });
  expect(data.notes[0]).toBe(
    'Of the 1,000,000 values of ms, this page holds the lowest and the highest of each 2 ms.',
  );
  expect(JSON.stringify(data).length).toBeLessThan(1.5e6);
});
