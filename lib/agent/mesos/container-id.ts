import * as z from 'zod/mini';
import { invalidArgument } from '../../common/errors.js';
import { checkId } from '../../containers/ids.js';

export interface ContainerId {
  readonly value: string;
  readonly parent?: ContainerId;
}

const CONTAINER_ID: z.ZodMiniType<ContainerId> = z.object({
  value: z.string(),
  parent: z.optional(z.lazy(() => CONTAINER_ID)),
});

export const WITH_CONTAINER_ID = { container_id: CONTAINER_ID };

/** As the containerizer spells it: root first, with dots. */
export function fromContainerId({ value, parent }: ContainerId): string {
  if (value.includes('.')) {
    throw invalidArgument(
      `${JSON.stringify(value.slice(0, 80))} is not a container id: it holds a dot. To nest a container, give its "parent".`,
    );
  }
  const id = parent ? `${fromContainerId(parent)}.${value}` : value;
  checkId(id);
  return id;
}

export function toContainerId(id: string): ContainerId {
  const dot = id.lastIndexOf('.');
  return dot < 0 ? { value: id } : { value: id.slice(dot + 1), parent: toContainerId(id.slice(0, dot)) };
}
