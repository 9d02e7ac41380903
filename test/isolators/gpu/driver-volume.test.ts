import { execFileSync } from 'node:child_process';
import { mkdirSync, readdirSync, writeFileSync } from 'node:fs';
import { expect, test } from 'vitest';
import { run } from '../../../lib/index.js';
import { containerizer, firstLine, SLEEP, sh } from '../../support/containers.js';
import { need } from '../../support/needs.js';
import { workload } from '../../support/programs.js';
import { makeRootfs } from '../../support/rootfs.js';
import { fakeGpuNodes, SCENARIO } from './machine.js';

const VERSION = '580.65.06';

/** Real libraries and a real linker cache: an nvidia-smi that loads libcuda.so.1, and another driver's leftover. */
function installDriver(context) {
  need(context, 'mounts');
  need(context, 'ldconfig');
  const { root } = fakeGpuNodes(context, `driver version=${VERSION}\n${SCENARIO}`);
  for (const directory of ['etc', 'usr/bin', 'opt/driver'])
    mkdirSync(`${root}/${directory}`, { recursive: true });
  const compile = (source, ...flags) =>
    execFileSync('cc', ['-xc', '-', '-xnone', ...flags], { input: source, cwd: root });
  const library = (name, version) => {
    const path = `opt/driver/${name}.so.${version}`;
    compile('int answer(void) { return 42; }', '-shared', '-fPIC', `-Wl,-soname,${name}.so.1`, '-o', path);
    return path;
  };
  library('libnvidia-encode', '470.1');
  compile(
    'int answer(void); int printf(const char*, ...); int main(void) { printf("%d\\n", answer()); }',
    library('libcuda', VERSION),
    '-o',
    'usr/bin/nvidia-smi',
  );
  writeFileSync(`${root}/etc/ld.so.conf`, '/opt/driver\n');
  execFileSync('/sbin/ldconfig', ['-r', root]);
  return makeRootfs('sh', 'ls', 'sleep', workload('open-devices'));
}

const PROBE = 'open-devices /dev/nvidia2 /dev/nvidia5 /dev/nvidiactl /dev/nvidia-uvm';

test("a rootfs gets the driver's programs, libraries and nodes, read-only", async (context) => {
  const rootfs = installDriver(context);
  const script = `nvidia-smi; ls /usr/local/nvidia/lib64; ${PROBE}; cd /usr/local/nvidia
    for file in new lib64/libcuda.so.1 bin/nvidia-smi; do true >> $file; done`;
  const options = { rootfs, stdio: 'pipe', env: { PATH: '/bin' } };
  const { stdout, stderr, warnings } = await run(sh(script), { ...options, limits: { gpus: 1 } });
  expect(stdout).toBe(`42\nlibcuda.so.1\nlibcuda.so.${VERSION}\nopen EPERM open open\n`);
  expect([stderr.match(/Read-only file system/g).length, warnings]).toEqual([3, []]);
  expect(readdirSync(`${rootfs}/usr/local/nvidia`)).toEqual([]);
  expect((await run(['ls', '/usr/local/nvidia', '/dev'], options)).stdout).not.toMatch(/nvidiactl|lib64/);
});

test('so does a nested container, with the GPUs of its root', async (context) => {
  const rootfs = installDriver(context);
  const owner = containerizer();
  await owner.launch('a', { command: SLEEP, limits: { gpus: 1 } });
  const command = sh(`echo $(nvidia-smi) $(${PROBE})`);
  const { stdout } = await owner.launch('a.b', { command, rootfs, stdio: ['ignore', 'pipe'] });
  expect(await firstLine(stdout)).toBe('42 open EPERM open open');
});
