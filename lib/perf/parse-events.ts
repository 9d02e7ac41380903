import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import type { Reason } from '../metrics/reasons.js';
import { CounterFlag } from '../native/perf.js';
import {
  type EventDefinition,
  EventType,
  lacking,
  type PerfEvent,
  reportedName,
  unknownEvent,
} from './event.js';
import {
  ARM_ALIASES,
  defineCoreEvent,
  defineSoftwareEvent,
  findGenericEvent,
  genericEventNames,
} from './generic-events.js';
import { aliasesOf, definePmuEvent, isVendorName } from './pmu-events.js';
import { areModifiers, flagsOf, parseGroups, parseModifiers } from './syntax.js';
import type { Sysfs } from './sysfs.js';
import { defineTracepoints } from './tracepoints.js';

const COMPUTED_BY_PERF = ['duration_time', 'user_time', 'system_time'];

/** Names that x86 machines give in sysfs, so their absence here is no misspelling. */
const X86_CORE_ALIAS =
  /^(slots|topdown-[a-z-]+|mem-(loads|stores|loads-aux)|cycles-c?t|(tx|el)-(abort|capacity(-read|-write)?|commit|conflict|start))$/;
const X86_MSR_ALIAS = /^(tsc|ptsc|aperf|mperf|pperf|irperf|smi)$/;
const X86_POWER_ALIAS = /^energy-(pkg|cores?|ram|gpu|psys)$/;

function defineBuiltIn(sysfs: Sysfs, name: string): EventDefinition | undefined {
  const generic = /^r[\da-fA-F]{1,16}$/.test(name)
    ? { name, type: EventType.raw, config: BigInt(`0x${name.slice(1)}`) }
    : findGenericEvent(name);
  if (generic?.type === EventType.software)
    return defineSoftwareEvent(reportedName(generic.name), generic.config);
  if (generic) return defineCoreEvent(sysfs, generic, sysfs.coreTypes());
  if (!COMPUTED_BY_PERF.includes(name)) return undefined;
  return lacking(name, { kind: 'not-a-kernel-event' });
}

/** Throws UNKNOWN_EVENT unless the name could be an event of another machine, or of `perf`'s vendor tables. */
function whyNoAlias(sysfs: Sysfs, name: string): Reason {
  const lacksCounters = sysfs.corePmus().length === 0;
  if (X86_CORE_ALIAS.test(name) || ARM_ALIASES.has(name))
    return { kind: lacksCounters ? 'no-hardware-counters' : 'not-on-this-cpu' };
  const pmu = X86_MSR_ALIAS.test(name) ? 'msr' : X86_POWER_ALIAS.test(name) && 'power';
  if (pmu)
    return sysfs.listPmus().includes(pmu)
      ? { kind: 'no-pmu-event', pmu, event: name }
      : { kind: 'no-pmu', pmu };
  const known = [...genericEventNames(), ...sysfs.listPmus().flatMap((each) => aliasesOf(sysfs, each))];
  const suggestion = didYouMean(name, known);
  if (!suggestion && isVendorName(name)) return { kind: 'vendor-event' };
  throw unknownEvent(
    name,
    suggestion ||
      " Use a name such as cycles, task-clock or page-faults. Write a CPU vendor's event in the raw form that `perf list --details` shows.",
  );
}

/** A name from sysfs without its PMU, such as `tsc`. */
function defineAlias(sysfs: Sysfs, name: string): EventDefinition {
  const pmus = sysfs.listPmus().filter((pmu) => aliasesOf(sysfs, pmu).includes(name));
  const [first, ...others] = pmus.map((pmu) => definePmuEvent(sysfs, pmu, name));
  if (first === undefined) return lacking(reportedName(name), whyNoAlias(sysfs, name));
  const encodings = [first, ...others].flatMap((definition) => definition.encodings);
  if (encodings.length > 1 && !encodings.every(({ coreType }) => coreType)) {
    throw invalidArgument(`perf event "${name}" is in several PMUs. Name one, as in ${pmus[0]}/${name}/.`);
  }
  return { ...first, name: reportedName(name), encodings };
}

function withModifiers(
  definition: EventDefinition,
  modifiers: string,
  name: string,
): Omit<PerfEvent, 'group'> {
  const flags = flagsOf(modifiers, definition.kernelOnly ?? false);
  if (definition.kernelOnly && flags & CounterFlag.excludeKernel) {
    return { ...lacking(name, { kind: 'kernel-mode-excluded' }), flags };
  }
  return { ...definition, name, flags };
}

function parseEvent(sysfs: Sysfs, text: string, groupModifiers: string): Omit<PerfEvent, 'group'>[] {
  const [, pmu, terms = '', pmuModifiers = ''] = /^(\w[\w.-]*)\/([^/]*)\/:?(\w*)$/.exec(text) ?? [];
  if (pmu !== undefined) {
    const modifiers = parseModifiers(pmuModifiers + groupModifiers, text);
    const { isNamed, ...definition } = definePmuEvent(sysfs, pmu, terms);
    return [withModifiers(definition, modifiers, definition.name + (isNamed ? '' : modifiers))];
  }

  const [, first, second = '', third] = /^([\w*?.-]+)(?::([\w*?-]+))?(?::(\w+))?$/.exec(text) ?? [];
  if (first === undefined) {
    throw invalidArgument(
      `"${text}" is not a perf event. Write one as in cycles:u, r01c2, cpu/event=0x3c/ or sched:sched_switch.`,
    );
  }
  const builtIn = third === undefined ? defineBuiltIn(sysfs, first) : undefined;
  const isTracepoint = !builtIn && (third !== undefined || !areModifiers(second)) && !first.includes('.');
  const modifiers = parseModifiers((isTracepoint ? (third ?? '') : second) + groupModifiers, text);
  const definitions = isTracepoint
    ? defineTracepoints(sysfs.root, first, second)
    : [builtIn ?? defineAlias(sysfs, first)];
  return definitions.map((definition) =>
    withModifiers(definition, modifiers, modifiers ? `${definition.name}:${modifiers}` : definition.name),
  );
}

const identity = ({ encodings, flags }: Omit<PerfEvent, 'group'>) =>
  `${flags} ${encodings.map(({ type, config }) => `${type}:${config}`)}`;

/** Events as `perf stat -e` takes them. Duplicates collapse into the first. */
export function parseEvents(sysfs: Sysfs, lists: readonly string[]): PerfEvent[] {
  const events = new Map<string, PerfEvent>();
  for (const [group, { members, modifiers }] of lists.flatMap(parseGroups).entries()) {
    for (const event of members.flatMap((member) => parseEvent(sysfs, member, modifiers))) {
      const earlier = events.get(event.name);
      if (earlier === undefined) {
        events.set(event.name, { ...event, group });
      } else if (identity(earlier) !== identity(event)) {
        throw invalidArgument(
          `two different perf events are named "${event.name}". Give each its own name= term.`,
        );
      }
    }
  }
  return [...events.values()];
}
