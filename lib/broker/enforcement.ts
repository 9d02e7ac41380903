// What the broker can hold tasks to on this host, and what is said where it cannot.

/** One that is neither enforced nor has an obstacle was turned off by the choice of isolators. */
export interface Hold {
  readonly enforced: boolean;
  readonly obstacle?: string;
}

export type Enforcement = Readonly<Record<'cpus' | 'mem' | 'readOnly', Hold>>;

export const NO_READ_ONLY = 'that needs a broker that is root, with CAP_SYS_ADMIN';

export const MEASURE_ONLY =
  'To schedule and measure tasks without holding them to their resources, set isolation (for the agent, --isolation) to posix/cpu,posix/mem.';

/** Frameworks ask for memory as a matter of course, so such a broker runs next to nothing. */
export const memoryRefusal = (obstacle: string): string =>
  `every task that asks for mem would fail, as its limit cannot be enforced: ${obstacle}. ${MEASURE_ONLY}`;
