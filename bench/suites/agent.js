import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { withHostLikeCgroups } from '../support/host-like-cgroups.js';
import { projectRoot } from '../support/programs.js';
import { needPeer } from '../support/skip.js';

const SCRAPE_SECONDS = 5;
/** What V8 spends on compiling in an agent's first seconds is no part of its steady cost. */
const WARM_UP_SCRAPES = 20;
const SCRAPES = 8;
const WRK_SECONDS = 10;

/** User and system time, in steps of 10 ms. Unlike a sum over threads, it includes those that have ended. */
function cpuMsOf(pid) {
  const stat = readFileSync(`/proc/${pid}/stat`, 'latin1');
  const [user, system] = stat.slice(stat.lastIndexOf(')')).split(' ').slice(12).map(Number);
  return (user + system) * 10;
}

const peakMegabytesOf = (pid) =>
  (/VmHWM:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'latin1'))[1] * 1024) / 1e6;

/** Lends `use` an agent that exports that many cgroups. Its scrapes ask for gzip, as Prometheus's do. */
function withAgent(count, args, use) {
  return withHostLikeCgroups(count, async (top) => {
    const workDir = mkdtempSync(join(tmpdir(), 'isometer-bench-'));
    const flags = ['--work-dir', workDir, '--port', '0', '--watch-cgroups', top, ...args];
    const agent = spawn(process.execPath, [join(projectRoot, 'dist/cli.cjs'), 'agent', ...flags], {
      stdio: ['ignore', 'ignore', 'pipe'],
    });
    const exited = once(agent, 'exit');
    try {
      let port;
      for await (const line of createInterface(agent.stderr)) {
        ({ port } = line.startsWith('{') ? JSON.parse(line) : {});
        if (port) break;
      }
      if (!port) throw new Error('the agent did not start');
      agent.stderr.resume();
      const url = `http://127.0.0.1:${port}/metrics`;
      const scrape = async () => {
        const page = await (await fetch(url, { headers: { 'Accept-Encoding': 'gzip' } })).text();
        const exported = page.match(/^container_memory_working_set_bytes\{id="[^"]*\/\d+"/gm)?.length;
        if (exported !== count) throw new Error(`the page has the memory of ${exported} of ${count} cgroups`);
        return page;
      };
      return await use({ pid: agent.pid, url, scrape });
    } finally {
      agent.kill();
      await exited;
      rmSync(workDir, { recursive: true });
    }
  });
}

/** The mean CPU time of that many scrapes. They are far enough apart not to share a reading. */
async function timeScrapes({ pid, scrape }, count) {
  const before = cpuMsOf(pid);
  for (let done = 0; done < count; done++) {
    await sleep(150);
    await scrape();
  }
  return (cpuMsOf(pid) - before) / count;
}

export default {
  async '200 cgroups, sampled every second and scraped every 5 s'(report) {
    await withAgent(200, [], async (agent) => {
      await timeScrapes(agent, WARM_UP_SCRAPES);
      await sleep(SCRAPE_SECONDS * 1000);
      const [began, before] = [performance.now(), cpuMsOf(agent.pid)];
      for (let done = 1; done <= SCRAPES; done++) {
        await agent.scrape();
        await sleep(began + done * SCRAPE_SECONDS * 1000 - performance.now());
      }
      const percent = (100 * (cpuMsOf(agent.pid) - before)) / (performance.now() - began);
      report({ what: 'CPU', ours: percent, unit: '% of a core', target: { atMost: 1.5 } });
      report({ what: 'peak resident', ours: peakMegabytesOf(agent.pid), unit: 'MB', target: { atMost: 90 } });
    });
  },

  async 'CPU time of a scrape'(report) {
    // With no sampling to speak of, so that the scrapes alone are timed.
    const costOf = (count) =>
      withAgent(count, ['--sample-interval', '1h'], async (agent) => {
        await timeScrapes(agent, WARM_UP_SCRAPES);
        return timeScrapes(agent, 20);
      });
    const peer = { name: '200 cgroups', value: await costOf(200) };
    report({ what: '2,000 cgroups', ours: await costOf(2000), unit: 'ms', peer, target: { atMost: 12 } });
  },

  async 'Ticks missed under wrk, with 200 cgroups sampled every 100 ms'(report) {
    needPeer(
      ['sh', '-c', 'command -v wrk || { echo "apt-get install wrk" >&2; false; }'],
      'it is part of every system',
    );
    await withAgent(200, ['--peak-scope', 'all'], async ({ url, scrape }) => {
      const totals = async () => {
        await sleep(150);
        const page = await scrape();
        const sum = (name) =>
          [...page.matchAll(new RegExp(`^${name}\\{.*\\} (\\d+)$`, 'gm'))].reduce(
            (total, [, count]) => total + Number(count),
            0,
          );
        return [sum('isometer_sampler_ticks_total'), sum('isometer_sampler_missed_ticks_total')];
      };
      const before = await totals();
      const { stdout } = await promisify(execFile)('wrk', [
        '-t2',
        '-c64',
        `-d${WRK_SECONDS}s`,
        '--timeout',
        '10s',
        url,
      ]);
      if (/Non-2xx|Socket errors/.test(stdout)) throw new Error(stdout);
      const [taken, missed] = (await totals()).map((count, index) => count - before[index]);
      report({ what: 'missed', ours: (100 * missed) / (taken + missed), unit: '%', target: { atMost: 1 } });
      report({ what: 'served', ours: Number(/Requests\/sec:\s*(\S+)/.exec(stdout)[1]), unit: 'scrapes/s' });
    });
  },
};
