// Task and executor ids may hold characters that container ids may not, and are used again. So these are generated.
const PREFIX = 'broker-';
const PATTERN = new RegExp(`^${PREFIX}[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}(\\.|$)`);

export const containerIdFrom = (uuid: string, parent?: string): string =>
  parent === undefined ? `${PREFIX}${uuid}` : `${parent}.${uuid}`;

/** Nobody else may launch a container of such an id, or claim its termination before the broker is attached. */
export const isBrokerContainer = (containerId: string): boolean => PATTERN.test(containerId);
