import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdirSync, readFileSync, rmdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { Skip } from './skip.js';

const V1_CONTROLLERS = ['cpu', 'memory', 'blkio', 'pids'];
const V2_CONTROLLERS = ['cpu', 'memory', 'io', 'pids'];

const rowsOf = (path, separator) =>
  readFileSync(path, 'utf8')
    .trim()
    .split('\n')
    .map((line) => line.split(separator));

/** Each hierarchy that has something to read, with our own cgroup in it. */
function hierarchies() {
  const mounts = rowsOf('/proc/self/mounts', ' ');
  return rowsOf('/proc/self/cgroup', ':').flatMap(([, names, own]) => {
    const controller = names.split(',').find((name) => V1_CONTROLLERS.includes(name));
    const mount = mounts.find(([, , type, options]) =>
      names ? type === 'cgroup' && options.split(',').includes(controller) : type === 'cgroup2',
    );
    return mount ? [{ mount: mount[1], own, isV2: !names }] : [];
  });
}

/**
 * Lends `use` the path of a cgroup with that many beneath it. As on a real host, each has one path in every
 * hierarchy, all the usual controllers, and a process.
 */
export async function withHostLikeCgroups(count, use) {
  const all = hierarchies();
  const [deepest] = all.map(({ own }) => own).sort((a, b) => b.length - a.length);
  if (!deepest || !all.every(({ own }) => `${deepest}/`.startsWith(join(own, '/'))))
    throw new Skip('no one path is beneath our own cgroup in every hierarchy');
  const top = join(deepest, `isometer-bench-${process.pid}`);
  const made = [];
  const make = (directory) => {
    if (existsSync(directory)) return;
    make(dirname(directory));
    mkdirSync(directory);
    made.push(directory);
  };
  let shell;
  try {
    try {
      for (const { mount, isV2 } of all) {
        make(join(mount, top));
        const offered = isV2 ? readFileSync(join(mount, top, 'cgroup.controllers'), 'utf8').split(/\s/) : [];
        for (const name of V2_CONTROLLERS.filter((one) => offered.includes(one)))
          writeFileSync(join(mount, top, 'cgroup.subtree_control'), `+${name}`);
        for (let index = 1; index <= count; index++) make(join(mount, top, `${index}`));
      }
    } catch (error) {
      throw new Skip(`cannot make cgroups here: ${error.message}`);
    }
    const script = `for n in $(seq ${count}); do sleep 600 & pids="$pids $!"
      for top; do echo $! > "$top/$n/cgroup.procs"; done; done; echo; read end; kill $pids; wait`;
    shell = spawn('sh', ['-c', script, 'sh', ...all.map(({ mount }) => join(mount, top))], {
      stdio: ['pipe', 'pipe', 'ignore'],
    });
    await once(shell.stdout, 'data');
    return await use(top);
  } finally {
    shell?.stdin.end();
    if (shell) await once(shell, 'exit');
    for (const directory of made.reverse()) rmdirSync(directory);
  }
}
