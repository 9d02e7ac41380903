import { readdirSync } from 'node:fs';
import { codeOf } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import type { Reason } from '../metrics/reasons.js';
import { type EventDefinition, EventType, lacking, reportedName, unknownEvent } from './event.js';
import { listNames, parseId, readText } from './sysfs.js';

type Tracefs = { directory: string; subsystems: string[] } | { unavailable: Reason };

function findTracefs(sysfsRoot: string): Tracefs {
  let unavailable: Reason = { kind: 'tracefs-unmounted' };
  for (const mount of ['tracing', 'debug/tracing']) {
    const directory = `${sysfsRoot}/kernel/${mount}/events`;
    try {
      return { directory, subsystems: readdirSync(directory).sort() };
    } catch (error) {
      // A closed debugfs says nothing of whether tracefs is beneath it.
      if (codeOf(error) === 'EACCES' && mount === 'tracing') unavailable = { kind: 'tracefs-unreadable' };
    }
  }
  return { unavailable };
}

function matching(glob: string, names: string[]): string[] {
  const pattern = new RegExp(`^${glob.replaceAll(/\*+/g, '.*').replaceAll('?', '.')}$`);
  return names.filter((name) => name !== 'enable' && name !== 'filter' && pattern.test(name));
}

function defineTracepoint(directory: string, subsystem: string, event: string): EventDefinition {
  const name = reportedName(`${subsystem}:${event}`);
  const id = parseId(readText(`${directory}/${subsystem}/${event}/id`));
  if (id === undefined) return lacking(name, { kind: 'tracefs-unreadable' });
  return {
    name,
    encodings: [{ type: EventType.tracepoint, config: [BigInt(id), 0n, 0n] }],
    // The kernel charges a system call to the user code that made it.
    kernelOnly: subsystem !== 'syscalls',
  };
}

/** `subsystem:event`, where each part may hold `*` and `?`. */
export function defineTracepoints(
  sysfsRoot: string,
  subsystemGlob: string,
  eventGlob: string,
): EventDefinition[] {
  const written = `${subsystemGlob}:${eventGlob}`;
  const tracefs = findTracefs(sysfsRoot);
  if ('unavailable' in tracefs) return [lacking(reportedName(written), tracefs.unavailable)];
  const { directory } = tracefs;
  const subsystems = matching(subsystemGlob, tracefs.subsystems);
  const found = subsystems.flatMap((subsystem) =>
    matching(eventGlob, listNames(`${directory}/${subsystem}`)).map((event) =>
      defineTracepoint(directory, subsystem, event),
    ),
  );
  if (found.length > 0) return found;

  const candidates = (subsystems.length > 0 ? subsystems : tracefs.subsystems).flatMap((subsystem) =>
    matching('*', listNames(`${directory}/${subsystem}`)).map((event) => `${subsystem}:${event}`),
  );
  const suggestion = didYouMean(written, candidates);
  if (suggestion) throw unknownEvent(written, suggestion);
  return [lacking(reportedName(written), { kind: 'no-such-tracepoint' })];
}
