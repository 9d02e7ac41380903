import { IsometerError } from '../../common/errors.js';
import { type RunResult, toRunResult } from '../../containers/run-result.js';
import type { Termination } from '../../containers/termination.js';
import { hasTrait } from '../../metrics/method.js';
import type { TaskOutcome } from './submission.js';

const RESTARTED = 'the agent restarted while it ran';

/** Counters and samples live in the agent. After a restart they would cover only a part of the run. */
function withoutPartialFigures(termination: Termination): Termination {
  const { perf, gpu, memory, method, unavailable, ...usage } = termination.usage;
  const { peakRssBytes, ...charged } = memory ?? {};
  const isSampled = !hasTrait(method.memory, 'survivesOwner');
  const lost = {
    ...(perf && { perf: RESTARTED }),
    ...(gpu && { gpu: RESTARTED }),
    [isSampled ? 'memory' : 'memory.peakRssBytes']: RESTARTED,
  };
  const methods = Object.fromEntries(
    Object.entries(method).filter(([part]) => !(part in lost) && part !== 'rss'),
  );
  return {
    ...termination,
    usage: {
      ...usage,
      memory: isSampled ? undefined : charged,
      method: methods,
      unavailable: { ...unavailable, ...lost },
    },
  };
}

/** Throws, as `run` does, if the command could not be started. */
export function resultOf(
  outcome: TaskOutcome,
  details: Pick<RunResult, 'command' | 'limits' | 'warnings'>,
): RunResult {
  const { termination, errorCode, state, message = state, interrupted, startedAt, host } = outcome;
  const run = { ...details, startedAt, host };
  if (termination) return toRunResult(interrupted ? withoutPartialFigures(termination) : termination, run);
  const isOfCommand = errorCode === 'COMMAND_NOT_FOUND' || errorCode === 'COMMAND_NOT_EXECUTABLE';
  throw new IsometerError(isOfCommand ? errorCode : 'LAUNCH_FAILED', message);
}
