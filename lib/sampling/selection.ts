import { CgroupFollower } from './cgroup-follower.js';
import { locateCgroup } from './cgroup-location.js';
import type { Roster } from './roster.js';
import {
  cgroupSubject,
  checkTargetSpec,
  gpuSubject,
  hostSubject,
  processSubject,
  type Subject,
  workloadSubject,
} from './subject.js';
import type { Target, TargetSpec } from './target.js';

/** Equal for two specs that name one thing in one way. */
function keyOf(spec: TargetSpec): unknown {
  if ('target' in spec) return spec.target;
  if ('pid' in spec) return `${spec.descendants === false ? 'process' : 'tree'} ${spec.pid}`;
  if ('cgroup' in spec) return `cgroup ${spec.cgroup}`;
  if ('gpu' in spec) return `gpu ${spec.gpu}`;
  return 'cgroupsUnder' in spec ? `under ${spec.cgroupsUnder}` : 'host';
}

export function subjectOf(spec: Exclude<TargetSpec, { cgroupsUnder: string }>): Subject {
  if ('target' in spec) return workloadSubject(spec.target);
  if ('pid' in spec) return processSubject(spec.pid, spec.descendants !== false);
  if ('gpu' in spec) return gpuSubject(spec.gpu);
  return 'cgroup' in spec ? cgroupSubject(locateCgroup(spec.cgroup)) : hostSubject();
}

/** What the caller has asked to watch, and the targets that came of it. */
export class Selection {
  readonly #roster: Roster;
  readonly #targets = new Map<unknown, Target>();
  readonly #keys = new Map<Target, unknown>();
  readonly #followers = new Map<unknown, CgroupFollower<Target>>();

  constructor(roster: Roster) {
    this.#roster = roster;
    roster.onDrop = (target) => this.forget(target);
  }

  get isFollowing(): boolean {
    return this.#followers.size > 0;
  }

  add(spec: TargetSpec): Target[] {
    checkTargetSpec(spec);
    const key = keyOf(spec);
    if ('cgroupsUnder' in spec)
      return (this.#followers.get(key) ?? this.#follow(key, spec.cgroupsUnder)).targets;
    const target = this.#targets.get(key) ?? this.#roster.add(subjectOf(spec));
    this.#targets.set(key, target);
    this.#keys.set(target, key);
    return [target];
  }

  remove(what: TargetSpec | Target): void {
    for (const target of this.#release(what)) {
      this.forget(target);
      if (this.#roster.has(target)) this.#roster.remove(target);
    }
  }

  /** False if it had been removed already, or was found by a follower. */
  forget(target: Target): boolean {
    this.#targets.delete(this.#keys.get(target));
    return this.#keys.delete(target);
  }

  close(): void {
    for (const follower of this.#followers.values()) follower.stop();
  }

  #release(what: TargetSpec | Target): Target[] {
    const isTarget = (value: TargetSpec | Target): value is Target =>
      typeof value === 'object' && value !== null && 'unavailable' in value && !('target' in value);
    if (isTarget(what)) return [what];
    checkTargetSpec(what);
    const key = keyOf(what);
    const follower = this.#followers.get(key);
    follower?.stop();
    this.#followers.delete(key);
    const target = this.#targets.get(key);
    return follower?.targets ?? (target ? [target] : []);
  }

  #follow(key: unknown, path: string): CgroupFollower<Target> {
    const roster = this.#roster;
    const follower = new CgroupFollower<Target>(locateCgroup(path), {
      add: (location) => roster.add(cgroupSubject(location)),
      remove: (target) => roster.remove(target),
    });
    this.#followers.set(key, follower);
    return follower;
  }
}
