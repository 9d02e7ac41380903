import { readFileSync, readlinkSync } from 'node:fs';
import { hasOwnProc } from '../common/process-identity.js';
import type { InterfaceTraffic, Workload } from './workload.js';

/** Traffic on these is local, or is counted again at its other end. */
const IGNORED = /^(lo$|veth|docker|cali|lxc)/;

function orNothing<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

const isCount = (value: number) => Number.isFinite(value) && value >= 0;
const namespaceOf = (pid: string) => orNothing(() => readlinkSync(`/proc/${pid}/ns/net`));

/** From /proc/PID/net/dev, which proc_pid_net(5) describes. */
export function readInterfaces(pid: string): InterfaceTraffic[] | undefined {
  const lines = orNothing(() => readFileSync(`/proc/${pid}/net/dev`, 'utf8'))?.split('\n');
  return lines?.slice(2).flatMap((line) => {
    const colon = line.lastIndexOf(':');
    const name = line.slice(0, colon).trim();
    const counts = line
      .slice(colon + 1)
      .trim()
      .split(/ +/)
      .map(Number);
    if (colon < 0 || IGNORED.test(name) || counts.length < 12 || !counts.every(isCount)) return [];
    return [{ name, receive: counts.slice(0, 4), transmit: counts.slice(8, 12) }];
  });
}

/** A process in the host's network namespace, as far as can be told. */
export const hostPid = () => (namespaceOf('1') ? '1' : 'self');

/** The kernel counts traffic by namespace. Each that is not the host's goes to one container, so that sums hold. */
export class Networks {
  readonly #owners = new Map<string, Workload>();
  readonly #host = namespaceOf(hostPid());

  read(workload: Workload, cgroupDirectory: string): InterfaceTraffic[] | undefined {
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
    return this.#owners.get(namespace) === workload ? readInterfaces(pid) : undefined;
  }

  release(workload: Workload): void {
    for (const [namespace, owner] of this.#owners) if (owner === workload) this.#owners.delete(namespace);
  }
}
