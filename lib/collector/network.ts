import { readFileSync, readlinkSync } from 'node:fs';
import { hasOwnProc } from '../common/process-identity.js';
import { describeReason } from '../metrics/reasons.js';
import { Probe } from '../sampling/probe.js';
import type { Subject } from '../sampling/subject.js';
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

/** Reads a workload's interfaces. The probe is not kept, since its open file would keep the namespace alive. */
export async function readInterfaces(workload: Workload, subject: Subject): Promise<void> {
  const probe = new Probe(subject, [], { families: ['perInterface'], keepsFiles: false });
  try {
    const { children, unlisted } = await probe.read({ background: true });
    const failure = unlisted[0]?.[1];
    if (workload.hasEnded) return;
    workload.children.perInterface = children.filter(({ name }) => !IGNORED.test(name));
    if (failure) workload.absences = { ...workload.absences, network: describeReason(failure) };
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
