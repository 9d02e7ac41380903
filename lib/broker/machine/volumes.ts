import type { Resource } from '../../resources/resource.js';
import { isVolume, Resources, type VolumeResource } from '../../resources/resources.js';
import type { OperationResult } from '../events.js';
import type { Context } from './context.js';
import type { VolumeRecord } from './records.js';

export interface VolumeName {
  readonly role: string;
  readonly id: string;
}

export const nameOf = ({ reservation, volume }: VolumeResource): VolumeName => ({
  role: reservation.role,
  id: volume.id,
});

/** A role holds no space. */
export const keyOf = ({ role, id }: VolumeName) => `${role} ${id}`;

export const isSameVolume = (a: VolumeName, b: VolumeName): boolean => keyOf(a) === keyOf(b);

export const holds = (resources: Iterable<Resource>, name: VolumeName): boolean =>
  [...resources].some((each) => isVolume(each) && isSameVolume(nameOf(each), name));

/** The first that has the name of an earlier one. */
export function repeatedIn<Name extends VolumeName>(names: readonly Name[]): Name | undefined {
  const seen = new Set<string>();
  return names.find((name) => seen.size === seen.add(keyOf(name)).size);
}

/** The persistent volumes, and the steps that keep their directories true to them through a crash. */
export class Volumes {
  /** Those whose directories could not be made. They are destroyed once no task is waiting for them. */
  readonly failed = new Set<VolumeRecord>();
  readonly #records = new Map<string, VolumeRecord>();
  readonly #context: Context;

  constructor(context: Context) {
    this.#context = context;
  }

  find(name: VolumeName): VolumeRecord | undefined {
    return this.#records.get(keyOf(name));
  }

  all(): VolumeRecord[] {
    return [...this.#records.values()];
  }

  /** `resources` with each volume as it was created, whatever path and mode a task asks for. */
  asCreated(resources: Resources): Resources {
    const created = resources.volumes.map((each) => this.find(nameOf(each))?.resource ?? each);
    return resources.filter(({ volume }) => !volume).plus(Resources.of(created));
  }

  create(resource: VolumeResource, result: OperationResult, ownsReservation?: boolean): void {
    const volume = { instance: this.#context.newId(), resource, made: false, ownsReservation };
    this.#put(volume);
    this.#context.emit({ type: 'make-volume', volume, result });
  }

  destroy(volume: VolumeRecord): void {
    this.#records.delete(keyOf(nameOf(volume.resource)));
    this.failed.delete(volume);
    this.#context.save('volume', volume.instance, null);
    this.#context.save('destroyed', volume.instance, volume);
    this.#context.emit({ type: 'delete-volume', volume });
  }

  /** The volume may have been destroyed meanwhile. */
  made(volume: VolumeRecord, succeeded: boolean): void {
    const current = this.find(nameOf(volume.resource));
    if (current?.instance !== volume.instance) return;
    if (succeeded) this.#put({ ...current, made: true });
    else this.failed.add(current);
  }

  deleted({ instance }: VolumeRecord): void {
    this.#context.save('destroyed', instance, null);
  }

  /** Finishes what a crash cut short. Destroyed volumes make way first. */
  restore(volumes: readonly VolumeRecord[], destroyed: readonly VolumeRecord[]): void {
    for (const volume of volumes) this.#records.set(keyOf(nameOf(volume.resource)), volume);
    for (const volume of destroyed) {
      if (this.find(nameOf(volume.resource))?.made) this.deleted(volume);
      else this.#context.emit({ type: 'delete-volume', volume });
    }
    for (const volume of volumes) if (!volume.made) this.#context.emit({ type: 'make-volume', volume });
  }

  #put(volume: VolumeRecord): void {
    this.#records.set(keyOf(nameOf(volume.resource)), volume);
    this.#context.save('volume', volume.instance, volume);
  }
}
