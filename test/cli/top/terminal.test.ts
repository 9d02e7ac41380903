import { execFileSync } from 'node:child_process';
import { readdirSync, readFileSync, readlinkSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { quoteCommand } from '../../../lib/common/text.js';
import { startActor } from '../../support/actor.js';
import { childrenOf, scratchDirectory } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { CLI } from '../../support/node-process.js';

function linkOf(path: string): string {
  try {
    return readlinkSync(path);
  } catch {
    return '';
  }
}

/** Runs top from a shell in a tmux server of its own. */
async function startTop(context, args: string[], environment = 'NO_COLOR=') {
  need(context, 'program:tmux');
  const directory = scratchDirectory();
  const tmux = (...words: string[]) =>
    execFileSync('tmux', ['-u', '-S', join(directory, 'socket'), '-f', '/dev/null', ...words], {
      encoding: 'utf8',
    });
  // Unlike bash, a plain sh does not repair the terminal after a job.
  tmux('new-session', '-d', '-x', '110', '-y', '20', 'sh', '-i');
  onTestFinished(() => void tmux('kill-server'));
  const ask = (format: string) => tmux('display-message', '-p', format).trim();
  const state = () =>
    ask('#{alternate_on} #{cursor_flag} #{wrap_flag} ') +
    execFileSync('stty', ['-g', '-F', ask('#{pane_tty}')]);
  const screen = (...flags: string[]) => tmux('capture-pane', '-p', ...flags);
  const shows = (pattern: RegExp) =>
    eventually(() => pattern.test(screen())).catch(() => expect(screen()).toMatch(pattern));
  const keys = (...words: string[]) => tmux('send-keys', ...words);
  const before = state();
  const fault = join(directory, 'fault.cjs');
  writeFileSync(fault, "process.on('SIGUSR2', () => { throw new Error('a fault'); });");
  keys(
    `${environment} ${quoteCommand([CLI[0], '-r', fault, CLI[1], 'top', '-i', '200ms', ...args])}`,
    'Enter',
  );
  await shows(/q quit/);
  expect(state()).not.toBe(before);
  const [pid] = childrenOf(Number(ask('#{pane_pid}')));
  return { tmux, keys, screen, shows, pid, restored: () => eventually(() => state() === before) };
}

test('filtering, opening and resizing work on a real terminal', async (context) => {
  const tree = startActor(
    `name ${Buffer.from('語語\x1b[2J').toString('hex')} fork [ name 6b6964 say stay ] stay`,
  );
  await tree.said();
  const { tmux, keys, screen, shows } = await startTop(context, ['--processes']);
  keys('/', `${tree.pid}`, 'Enter', 'Enter');
  await shows(/USER .* COMMAND\n.*語語\\x1b\[2J: actor name.*\n.*└ kid: actor name/);
  keys('a');
  await shows(/Processes under \d+ 語語\\x1b\[2J +tree totals {2}1\/2\n.*THREADS.*\n.*語語.*\n.*└ kid\n/);
  tmux('resize-window', '-x', '50', '-y', '10');
  await shows(/^isometer top.*\n.*1\/2\n +PID +↓CPU% +MEM +NAME\n(.*\n){6}q quit.*…\n$/);
  expect(screen('-e')).toContain('[46m');
});

test('Tab starts reading processes, and H shows threads, which are read only meanwhile', async (context) => {
  const tree = startActor('thread [ name 776f726b6572 say burn 600000 ] stay');
  await tree.said();
  const { keys, screen, shows, pid } = await startTop(context, []);
  const filesOfThreads = () =>
    readdirSync(`/proc/${pid}/fd`).filter((fd) => linkOf(`/proc/${pid}/fd/${fd}`).includes(`/${worker}/`));
  const worker = readdirSync(`/proc/${tree.pid}/task`).find((id) => id !== `${tree.pid}`);
  keys('Tab', 't', '/', `${tree.pid}`, 'Enter');
  await shows(new RegExp(`${tree.pid} .* actor thread`));
  keys('H');
  await shows(new RegExp(`${worker} \\S+ +[1-9][\\d.]* .*{worker} of ${tree.pid} actor\\n`));
  expect(filesOfThreads()).not.toEqual([]);
  keys('H');
  await eventually(() => !screen().includes('{worker}') && filesOfThreads().length === 0);
});

test('the header has memory and cache as free gives them, the load, and a meter for each CPU', async (context) => {
  const { keys, screen, shows } = await startTop(context, []);
  const header = /memory ([\d.]+[KMGT]) of ([\d.]+[KMGT]) {2}cache ([\d.]+[KMGT]) {2}load( \d+\.\d\d){3}/;
  await shows(header);
  const kibOf = (size: string) => Number.parseFloat(size) * 1024 ** 'KMGT'.indexOf(size.at(-1));
  const [used, total, cache] = header.exec(screen()).slice(1, 4).map(kibOf);
  const meminfo = readFileSync('/proc/meminfo', 'latin1');
  const field = (name: string) => Number(new RegExp(`^${name}: +(\\d+)`, 'm').exec(meminfo)[1]);
  const all = field('MemTotal');
  expect(total / all).toBeCloseTo(1, 1);
  expect(used / all).toBeCloseTo(1 - field('MemAvailable') / all, 1);
  expect(cache / (field('Buffers') + field('Cached') + field('SReclaimable'))).toBeCloseTo(1, 0.5);

  const meter = /^ *0(\[[█▒ ]+\d+%\]| [.▁-█]{8})/m;
  await shows(meter);
  keys('1');
  await eventually(() => !meter.test(screen()));
});

test('NO_COLOR leaves no colour', async (context) => {
  const { screen } = await startTop(context, [], 'NO_COLOR=1');
  expect(screen('-e')).not.toMatch(/[[;][34][0-8][;m]/);
});

test.for([
  ['q', 0],
  ['C-c', 0],
  ['SIGTERM', 143],
  ['SIGUSR2', 1],
])('the terminal is restored after %s', async ([ending, status], context) => {
  const { keys, shows, pid, restored } = await startTop(context, []);
  if (ending.startsWith('SIG')) process.kill(pid, ending);
  else keys(ending);
  await restored();
  keys('echo status $?', 'Enter');
  await shows(new RegExp(`status ${status}\n`));
});

test('Ctrl-Z gives the terminal back, and fg takes it again at its new size', async (context) => {
  const { tmux, keys, shows, restored } = await startTop(context, []);
  keys('C-z');
  await restored();
  await shows(/Stopped/);
  tmux('resize-window', '-x', '60', '-y', '12');
  keys('fg', 'Enter');
  await shows(/^isometer top(.*\n){11}q quit.*…\n$/);
  keys('q');
  await restored();
});
