import { readFileSync, readlinkSync } from 'node:fs';
import { hasOwnProc } from '../common/process-identity.js';
import { Probe } from '../sampling/probe.js';
import type { Subject } from '../sampling/subject.js';
import type { ChildValues } from './values.js';
import type { Workload } from './workload.js';

/** Traffic on these is local, or is counted again at its other end. */
const IGNORED = /^(lo$|veth|docker|cali|lxc)/;

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const namespaceOf = (pid: string) => orNothing(() => readlinkSync(`/proc/${pid}/ns/net`));

/** The interfaces of a subject's network namespace. The probe is not kept, since it would keep the namespace alive. */
export async function readInterfaces(subject: Subject): Promise<ChildValues[] | undefined> {
  const probe = new Probe(subject, [], { families: ['perInterface'], keepsFiles: false });
  try {
    const { children, unlisted } = await probe.read({ background: true });
    return unlisted.length > 0 ? undefined : children.filter(({ name }) => !IGNORED.test(name));
  } finally {
    probe.close();
  }
}

/** The kernel counts traffic by namespace. Each that is not the host's goes to one container, so that sums hold. */
export class Networks {
  readonly #owners = new Map<string, Workload>();
  readonly #host = namespaceOf('1') ?? namespaceOf('self');

  /** Gives a process of the workload, if the traffic of its namespace is exported as this workload's. */
  claim(workload: Workload, cgroupDirectory: string): Subject | undefined {
    if (!hasOwnProc()) return undefined;
    // Podman keeps the processes one level down.
    const pid = ['cgroup.procs', 'container/cgroup.procs']
      .map((file) =>
        orNothing(() => /^[1-9]\d*/m.exec(readFileSync(`${cgroupDirectory}/${file}`, 'latin1'))?.[0]),
      )
      .find(Boolean);
    const namespace = pid && namespaceOf(pid);
    if (!pid || !namespace || namespace === this.#host) return undefined;
    if (!this.#owners.has(namespace)) this.#owners.set(namespace, workload);
    if (this.#owners.get(namespace) !== workload) return undefined;
    return {
      kind: 'process',
      name: pid,
      process: { pid: Number(pid), descendants: false, rootIsLauncher: false },
    };
  }

  release(workload: Workload): void {
    for (const [namespace, owner] of this.#owners) if (owner === workload) this.#owners.delete(namespace);
  }
}
