// Every scalar in a suite is read as text, so that `3.10` and `true` mean what was typed.
import { z } from 'zod';
import { messageOf } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import { parseWorkload, WORKLOAD_OPTIONS } from '../containers/workload-spec.js';
import { combinationsOf } from './parameters.js';
import { parseSettings, parseShare } from './settings.js';

const text = z.string({
  error: ({ input }) =>
    input === undefined ? 'it is missing' : 'expected one value; put text with { or [ in quotes',
});
const texts = z.array(text, 'expected a list');
const textOrTexts = z.union([text, texts], 'expected text, or a list of texts');
const mapOf = <Value extends z.ZodType>(value: Value) =>
  z.record(z.string(), value, 'expected names and values');
const flag = z.stringbool('expected true or false');

function fields<Shape extends z.ZodRawShape>(shape: Shape) {
  const known = Object.keys(shape);
  return z.strictObject(shape, {
    error: (issue) => {
      if (issue.code !== 'unrecognized_keys') return 'expected keys and values';
      return `unknown key.${didYouMean(`${issue.keys[0]}`, known) || ` The choices are: ${known.join(', ')}.`}`;
    },
  });
}

/** Values are checked by the code that will use them, here so that an error can name its line. */
function checkedBy<Schema extends z.ZodType>(schema: Schema, check: (value: z.output<Schema>) => unknown) {
  return schema.superRefine((value, context) => {
    try {
      check(value);
    } catch (error) {
      context.addIssue({ code: 'custom', message: messageOf(error) });
    }
  });
}

const hasPlaceholder = (value: unknown) => /\{.*\}/.test(`${value}`);
const setting = (name: string) => checkedBy(text, (value) => parseSettings({ [name]: value })).optional();

const limits = mapOf(z.unknown()).superRefine((given, context) => {
  for (const [name, value] of Object.entries(given)) {
    // Swap means nothing without memory, which may be set at the other level.
    const alone = {
      ...(name === 'swap' && { memory: '1G' }),
      [name]: hasPlaceholder(value) ? undefined : value,
    };
    try {
      parseWorkload(['true'], { limits: alone });
    } catch (error) {
      context.addIssue({ code: 'custom', path: [name], message: messageOf(error) });
    }
  }
});

const range = fields({ from: text, to: text, step: text.optional() });
const parameterValues = z.union([text, texts, range], 'expected a value, a list, or from, to and step');

const commandOptions = {
  ...Object.fromEntries(
    WORKLOAD_OPTIONS.map((name) => [
      name,
      checkedBy(textOrTexts, (value) => parseWorkload(['true'], { [name]: value })).optional(),
    ]),
  ),
  env: checkedBy(mapOf(text), (env) => parseWorkload(['true'], { env })).optional(),
  limits: limits.optional(),
  parameters: checkedBy(mapOf(parameterValues), combinationsOf).optional(),
  setup: text.optional(),
  prepare: text.optional(),
  conclude: text.optional(),
  cleanup: text.optional(),
  input: text.optional(),
  output: text.optional(),
};

const line = checkedBy(textOrTexts, (words) => parseWorkload([words].flat(), {}));
const command = z.preprocess(
  (given) => (typeof given === 'string' || Array.isArray(given) ? { command: given } : given),
  fields({ command: line, name: text.optional(), ...commandOptions }),
);

export const SUITE = fields({
  version: text.optional(),
  commands: z.array(command, 'expected a list of commands').min(1, 'expected at least one command'),
  reference: command.optional(),
  ...commandOptions,
  shell: text.optional(),
  warmup: setting('warmup'),
  runs: setting('runs'),
  minRuns: setting('minRuns'),
  maxRuns: setting('maxRuns'),
  minTime: setting('minTime'),
  precision: setting('precision'),
  timeBudget: setting('timeBudget'),
  order: setting('order'),
  seed: setting('seed'),
  ignoreFailure: checkedBy(
    z.union([flag, texts], 'expected true, false or a list of exit codes'),
    (ignoreFailure) => parseSettings({ ignoreFailure }),
  ).optional(),
  baseline: text.optional(),
  gate: mapOf(checkedBy(text, (share) => parseShare(share, 'threshold'))).optional(),
});
