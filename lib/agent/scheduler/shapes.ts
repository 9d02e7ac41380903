// The parts that several of Mesos's calls have.
import * as z from 'zod/mini';

export const ID = z.pipe(
  z.object({ value: z.string() }),
  z.transform(({ value }) => value),
);

/** Protobuf omits a list that is empty. */
export const listOf = <Item extends z.ZodMiniType>(item: Item) => z._default(z.array(item), []);

export const TEXT = z.optional(z.string());

/** Protobuf's JSON may write a number as a string, and has no other way to write NaN. */
export const NUMBER = z.pipe(
  z.union([z.number(), z.string().check(z.regex(/^(-?[\d.]+|-?Infinity|NaN)$/, 'must be a number'))], {
    error: ({ input }) => (input === undefined ? 'is required' : 'must be a number'),
  }),
  z.transform(Number),
);

/** In milliseconds. */
export const DURATION = z.pipe(
  z.object({ nanoseconds: NUMBER }),
  z.transform(({ nanoseconds }) => nanoseconds / 1e6),
);

export const KILL_POLICY = z.optional(z.object({ grace_period: z.optional(DURATION) }));

export const LABELS = z.optional(z.object({ labels: listOf(z.object({ key: z.string(), value: TEXT })) }));
