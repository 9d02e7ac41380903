import fc from 'fast-check';
import { expect } from 'vitest';
import { parsePs } from '../../lib/sampling/ps/parse.js';
import { accepted, checkProperties } from './support.js';

const two = (number) => `${Math.floor(number)}`.padStart(2, '0');
const TIMES = {
  macOs: (cs) => `${Math.floor(cs / 6000)}:${two((cs / 100) % 60)}.${two(cs % 100)}`,
  linux: (cs, days = Math.floor(cs / 8_640_000)) =>
    `${days ? `${days}-` : ''}${two((cs / 360_000) % 24)}:${two((cs / 6000) % 60)}:${two((cs / 100) % 60)}`,
};

const processes = fc.record({
  dialect: fc.constantFrom('macOs', 'linux'),
  pid: fc.nat(),
  parentPid: fc.nat(),
  flags: fc.stringMatching(/^[RSITU][<N]?X?s?\+?$/),
  rssKiB: fc.integer({ min: 1, max: 2 ** 40 }),
  user: fc.nat(),
  system: fc.nat(),
  startSeconds: fc.nat(),
  gap: fc.stringMatching(/^ {1,9}$/),
});

function lineOf({ dialect, pid, parentPid, flags, rssKiB, user, system, startSeconds, gap }) {
  const [weekday, day, month, year, clock] = new Date(startSeconds * 1000).toUTCString().split(/,? /);
  const started = `${weekday} ${month} ${day.replace(/^0/, ' ')} ${clock} ${year}`;
  const times = [TIMES[dialect](user + system), dialect === 'macOs' ? TIMES.macOs(user) : '-'];
  return ['', pid, parentPid, flags, rssKiB, ...times, started, '\n'].join(gap);
}

checkProperties({
  'whatever either ps prints is read back': () => {
    const rowOf = ({ dialect, pid, parentPid, rssKiB, user, system, startSeconds }) => ({
      pid,
      parentPid,
      state: 'alive',
      rssBytes: rssKiB * 1024,
      cpuSeconds: expect.closeTo(
        dialect === 'macOs' ? (user + system) / 100 : Math.floor((user + system) / 100),
        5,
      ),
      userSeconds: dialect === 'macOs' ? expect.closeTo(user / 100, 5) : undefined,
      startSeconds,
    });
    return fc.property(fc.array(processes, { maxLength: 4 }), (all) => {
      expect(parsePs(all.map(lineOf).join(''))).toEqual(all.map(rowOf));
    });
  },

  'damaged output is refused, or gives a row of real numbers for every line': () => {
    const noise = fc.oneof(fc.stringMatching(/^[-:.\d \n?ZEe]{0,4}$/), fc.string({ unit: 'binary' }));
    return fc.property(processes, fc.nat(120), fc.nat(6), noise, (process, at, cut, inserted) => {
      const line = lineOf(process);
      const text = line.slice(0, at) + inserted + line.slice(at + cut);
      let rows: ReturnType<typeof parsePs>;
      try {
        rows = parsePs(text);
      } catch (error) {
        expect(error.message).toMatch(/^its output is not understood/);
      }
      if (!accepted('parsePs', rows !== undefined)) return;
      expect(rows).toHaveLength(text.split('\n').filter((each) => /\S/.test(each)).length);
      for (const { state, userSeconds = 0, ...numbers } of rows)
        expect([userSeconds, ...Object.values(numbers)].filter((each) => !Number.isFinite(each))).toEqual([]);
    });
  },
});
