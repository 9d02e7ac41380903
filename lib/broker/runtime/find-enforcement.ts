import { hasCapability } from '../../common/capabilities.js';
import { Containerizer } from '../../containers/containerizer.js';
import { type Enforcement, NO_READ_ONLY } from '../enforcement.js';

/** A security module or seccomp can refuse even those who have the capability, so it is tried. */
async function canMount(directory: string): Promise<boolean> {
  if (!hasCapability('CAP_SYS_ADMIN')) return false;
  const trial = {
    name: 'trial',
    prepare: () => ({ mounts: [{ source: directory, target: directory, readOnly: true }] }),
  };
  const containerizer = new Containerizer({ cgroup: false, isolation: 'posix/cpu', isolators: [trial] });
  return containerizer
    .launch('trial', { command: ['/bin/sh', '-c', ':'], cwd: '/' })
    .then(
      () => true,
      () => false,
    )
    .finally(() => containerizer.close());
}

/** At the start, so that nobody waits their turn only to be refused. */
export async function findEnforcement(containerizer: Containerizer, volumes: string): Promise<Enforcement> {
  return {
    cpus: await containerizer.holdOn('cpus', 'cpu'),
    mem: await containerizer.holdOn('memoryBytes', 'memory'),
    readOnly: (await canMount(volumes)) ? { enforced: true } : { enforced: false, obstacle: NO_READ_ONLY },
  };
}
