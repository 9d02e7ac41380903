import { execFileSync, spawnSync } from 'node:child_process';
import { chmodSync, closeSync, mkdirSync, openSync, readFileSync, writeFileSync, writeSync } from 'node:fs';
import { onTestFinished, vi } from 'vitest';
import { needCgroups, scratchDirectory, sh } from '../../support/containers.js';
import { eventually } from '../../support/machine.js';
import { need } from '../../support/needs.js';
import { useNvml, uuidOf } from '../../support/nvml.js';
import { workload } from '../../support/programs.js';

/** By index. They differ from the indices, and are in another order. */
const MINORS = [7, 2, 5];
export const SCENARIO = MINORS.map((minor, index) => `gpu ${index} minor=${minor}`).join('\n');
/** In the order in which they are handed out. */
export const [FIRST, SECOND, THIRD] = [1, 2, 0].map(uuidOf);
/** Majors that are set aside for local use, so that no driver answers. */
const NODES = {
  nvidia2: 'c 195 2',
  nvidia5: 'c 195 5',
  nvidia7: 'c 195 7',
  nvidia9: 'c 195 9',
  nvidiactl: 'c 195 255',
  'nvidia-modeset': 'c 195 254',
  'nvidia-uvm': 'c 120 0',
  otherMajor: 'c 121 2',
  block: 'b 195 2',
};

/** Three GPUs with a driver root and a lock directory of their own, for this process and those that it starts. */
export function fakeGpus(scenario = SCENARIO) {
  const nvml = useNvml(scenario);
  const root = scratchDirectory();
  chmodSync(root, 0o1777);
  mkdirSync(`${root}/dev`);
  for (const name of ['nvidiactl', 'nvidia-uvm']) writeFileSync(`${root}/dev/${name}`, '');
  vi.stubEnv('ISOMETER_GPU_DRIVER_ROOT', root);
  vi.stubEnv('ISOMETER_GPU_LOCK_DIR', `${root}/locks`);
  onTestFinished(() => void vi.unstubAllEnvs());
  return { nvml, root, lockDir: `${root}/locks` };
}

/** The same with real device nodes. Skips the test where access to them cannot be enforced. */
export function fakeGpuNodes(context, scenario = SCENARIO) {
  // With a driver, the nodes would lead to real GPUs.
  need(context, 'root', 'no:nvidia-driver', 'device-nodes');
  needCgroups(context, 'devices');
  const machine = fakeGpus(scenario);
  const node = (name: string) => `${machine.root}/dev/${name}`;
  const script = Object.entries(NODES).map(([name, numbers]) => `mknod -m 666 ${name} ${numbers}`);
  execFileSync('sh', ['-ec', `rm ./*; ${script.join('; ')}`], { cwd: node('') });
  const gpuNodes = ['nvidia2', 'nvidia5', 'nvidia7'].map(node);
  /** Prints a word for FIRST, SECOND and THIRD. */
  const probe = [workload('open-devices'), ...gpuNodes];

  let count = 0;
  /** A command that runs until it is killed, and probes the GPUs whenever it is asked, whoever owns it by then. */
  const prober = () => {
    const [cues, answers] = ['cues', 'answers'].map((name) => `${machine.root}/${name}-${count}`);
    count++;
    spawnSync('mkfifo', [cues]);
    writeFileSync(answers, '');
    const fifo = openSync(cues, 'r+');
    onTestFinished(() => closeSync(fifo));
    const lines = () => readFileSync(answers, 'utf8').split('\n').slice(0, -1);
    const ask = () => {
      const asked = lines().length;
      writeSync(fifo, '?');
      return eventually(() => lines()[asked]);
    };
    return {
      command: sh('out=$1; shift; exec "$@" <"$0" >>"$out"', cues, answers, probe[0], '-i', ...gpuNodes),
      ask,
    };
  };
  return { ...machine, node, probe, prober };
}

export const gpusOf = async (owner, id: string) => (await owner.status(id)).isolators['gpu/nvidia']?.uuids;
export const PRINT_GPUS = ['printenv', 'CUDA_VISIBLE_DEVICES'];
