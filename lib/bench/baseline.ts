import { z } from 'zod';
import { IsometerError, messageOf } from '../common/errors.js';
import { BENCH_SCHEMA_VERSION, type BenchReport, type Machine } from '../metrics/bench-report.js';
import type { Corrected } from './command-runs.js';
import { readText } from './read-text.js';
import { estimate, unpaired } from './statistics/estimate.js';

export interface BaselineCommand {
  readonly command: string;
  readonly parameters?: Record<string, string>;
  readonly runs: readonly { outcome: string; exitCode: number | null }[];
  readonly estimates: Partial<Record<string, Corrected>>;
  readonly method?: Record<string, string>;
}

export interface Baseline {
  /** hyperfine does not record it. */
  readonly machine?: Machine;
  readonly commands: readonly BaselineCommand[];
}

const amount = z.number().nonnegative();
const texts = z.record(z.string(), z.string());
const identity = { command: z.string(), parameters: texts.optional() };

const summary = z
  .object({
    count: amount.int(),
    trimmedMean: amount,
    standardError: amount.nullable(),
    subtracted: amount.optional(),
  })
  .transform(({ trimmedMean, standardError, ...rest }) => ({
    ...rest,
    value: trimmedMean,
    standardError: standardError ?? 0,
  }));

const OURS = z.object({
  schemaVersion: z.literal(BENCH_SCHEMA_VERSION),
  machine: z.object({
    architecture: z.string(),
    cpuModel: z.string(),
    cpuCount: amount,
    memoryBytes: amount,
    kernel: z.string(),
  }),
  results: z
    .array(
      z
        .object({
          ...identity,
          metrics: z.record(z.string(), summary),
          method: texts,
          runs: z.array(z.object({ outcome: z.string(), exitCode: z.number().nullable() })),
        })
        .transform(({ metrics, ...rest }) => ({ ...rest, estimates: metrics })),
    )
    .min(1),
});

function estimateOf(values: readonly number[] = []): Corrected | undefined {
  const found = estimate(values);
  return found && unpaired(found);
}

const HYPERFINE = z.object({
  results: z
    .array(
      z
        .object({
          ...identity,
          times: z.array(amount),
          memory_usage_byte: z.array(amount).optional(),
          exit_codes: z.array(z.number().nullable()).default([]),
        })
        .transform(({ times, memory_usage_byte, exit_codes, ...rest }) => ({
          ...rest,
          estimates: { wallSeconds: estimateOf(times), peakRssBytes: estimateOf(memory_usage_byte) },
          runs: exit_codes.map((exitCode) => ({ outcome: exitCode === 0 ? 'ok' : 'failed', exitCode })),
        })),
    )
    .min(1),
});

/** Takes a report, or the path of one that isometer or hyperfine saved. */
export function loadBaseline(source: string | BenchReport): Baseline {
  const name = typeof source === 'string' ? `the baseline ${source}` : 'the baseline';
  const refusal = (problem: string, fix = 'Save one with --save-baseline') =>
    new IsometerError('INVALID_BASELINE', `${name} ${problem}. ${fix}.`);
  let data: unknown = source;
  if (typeof source === 'string') {
    const text = readText(source, 'baseline');
    try {
      data = JSON.parse(text);
    } catch (error) {
      throw refusal(`is not JSON (${messageOf(error).replace(/\s+/g, ' ')})`);
    }
  }
  const version = (data as { schemaVersion?: unknown } | null)?.schemaVersion;
  if (typeof version === 'number' && version > BENCH_SCHEMA_VERSION)
    throw refusal(
      `has format version ${version}, and this isometer reads up to ${BENCH_SCHEMA_VERSION}`,
      'Upgrade isometer',
    );
  const parsed = (version === undefined ? HYPERFINE : OURS).safeParse(data);
  if (parsed.success) {
    const { results, ...rest } = parsed.data;
    return { ...rest, commands: results };
  }
  const [issue] = parsed.error.issues;
  throw refusal(
    `is not a result of isometer bench or hyperfine (${issue?.path.join('.') || 'top level'}: ${issue?.message})`,
  );
}
