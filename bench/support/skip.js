import { spawnSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { run } from 'isometer';

/** Thrown by a benchmark that this machine cannot run. */
export class Skip extends Error {}

/** Skips the benchmark unless `command` succeeds. */
export function needPeer([program, ...args], howToInstall) {
  const { error, status, stderr } = spawnSync(program, args, { encoding: 'utf8' });
  if (error) throw new Skip(`${program} is not installed (${howToInstall})`);
  if (status !== 0) throw new Skip(`${program} does not work here: ${stderr.trim().split('\n')[0]}`);
}

/** Skips the benchmark for a user who may not load BPF. For root, a fallback is a failure. */
export async function needBpf() {
  if (process.getuid() !== 0 || !existsSync('/sys/kernel/btf/vmlinux'))
    throw new Skip('BPF needs root, and a kernel with BTF');
  const { method } = await run(['true'], { processTable: true });
  if (method.processTable !== 'bpf')
    throw new Error(`the table used ${method.processTable}: see isometer doctor`);
}
