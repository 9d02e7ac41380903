import { invalidArgument } from '../common/errors.js';
import { didYouMean } from '../common/suggest.js';
import type { Reason } from '../metrics/reasons.js';
import { type EventDefinition, EventType, lacking, reportedName, unknownEvent } from './event.js';
import { defineCoreEvent, defineSoftwareEvent, findGenericEvent } from './generic-events.js';
import { parseId, parseRanges, type Sysfs } from './sysfs.js';

const CONFIG_FIELDS = ['config', 'config1', 'config2'];

/** Other machines have these, so their absence is no misspelling. */
const COMMON_PMU =
  /^(cpu(_core|_atom|_lowpower)?|msr|power|armv\d\w*|(uncore|cstate|amd|ibs|intel|arm)_\w+)$/;

/** Intel and AMD write an event and its unit mask with a dot between, as in `mem_load_retired.l1_miss`. */
export const isVendorName = (name: string) => /^\w+(\.\w+)+$/.test(name);

interface Term {
  readonly key: string;
  readonly value: string | undefined;
}

function parseTerms(text: string, event: string): Term[] {
  return text.split(',').map((term) => {
    const [, key, value] = /^\s*(\w[\w.-]*)\s*(?:=\s*([\w.:?-]+)\s*)?$/.exec(term) ?? [];
    if (key === undefined) {
      throw invalidArgument(`perf event "${event}": write its terms as in cpu/event=0x3c,umask=1/.`);
    }
    const isRaw = value === undefined && /^r(0x)?[\da-f]+$/.test(key);
    return isRaw ? { key: 'config', value: key.replace(/^r(0x)?/, '0x') } : { key, value };
  });
}

/** Spreads each term's value over the bits that the PMU's `format` directory gives it. */
function encode(sysfs: Sysfs, pmu: string, terms: readonly Term[], event: string): [bigint, bigint, bigint] {
  const config: [bigint, bigint, bigint] = [0n, 0n, 0n];
  // A later term replaces an earlier one, which is how an alias's `?` is filled in.
  for (const [key, value = '1'] of new Map(terms.map(({ key, value }) => [key, value]))) {
    const format = CONFIG_FIELDS.includes(key) ? `${key}:0-63` : sysfs.readPmu(`${pmu}/format/${key}`);
    if (format === undefined) {
      const known = [...sysfs.listPmus(`${pmu}/format`), ...CONFIG_FIELDS, 'name'];
      throw unknownEvent(event, ` ${pmu} has no term "${key}".${didYouMean(key, known)}`);
    }
    const [fieldName = '', ranges = ''] = format.split(':');
    const field = CONFIG_FIELDS.indexOf(fieldName);
    const bits = parseRanges(ranges);
    if (field < 0 || bits.some((bit) => bit > 63))
      throw invalidArgument(`perf event "${event}": ${key} sets ${format}, which is not supported.`);
    if (!/^(0x[\da-f]+|\d+)$/i.test(value) || BigInt(value) >> BigInt(bits.length) > 0n) {
      throw invalidArgument(
        `perf event "${event}": ${key} takes a number of up to ${bits.length} bits, not "${value}".`,
      );
    }
    for (const [index, bit] of bits.entries()) {
      config[field] = (config[field] ?? 0n) | (((BigInt(value) >> BigInt(index)) & 1n) << BigInt(bit));
    }
  }
  return config;
}

function whyAbsent(sysfs: Sysfs, pmu: string, event: string): Reason {
  const suggestion = COMMON_PMU.test(pmu) ? '' : didYouMean(pmu, [...sysfs.listPmus(), 'cpu']);
  if (suggestion) throw unknownEvent(event, ` There is no PMU named ${pmu}.${suggestion}`);
  if (pmu.startsWith('cpu') && sysfs.corePmus().length === 0) return { kind: 'no-hardware-counters' };
  return { kind: 'no-pmu', pmu };
}

function measureOf(sysfs: Sysfs, aliasPath: string): EventDefinition['measure'] {
  const scale = sysfs.readPmu(`${aliasPath}.scale`);
  const unit = sysfs.readPmu(`${aliasPath}.unit`);
  return (scale ?? unit) ? { unit: unit ?? 'count', scale: Number(scale ?? 1) } : undefined;
}

/** The events that sysfs names for a PMU, such as `tsc` for `msr`. */
export function aliasesOf(sysfs: Sysfs, pmu: string): string[] {
  return sysfs.listPmus(`${pmu}/events`).filter((name) => !/\.(scale|unit|snapshot|per-pkg)$/.test(name));
}

/** `pmu/terms/`. `isNamed` if a `name=` term chose its name. */
export function definePmuEvent(
  sysfs: Sysfs,
  pmu: string,
  text: string,
): EventDefinition & { isNamed: boolean } {
  const event = `${pmu}/${text}/`;
  const terms = parseTerms(text, event);
  const chosenName = terms.findLast(({ key }) => key === 'name')?.value;
  const definition = defineFromTerms(
    sysfs,
    pmu,
    terms.filter(({ key }) => key !== 'name'),
    event,
  );
  const name = reportedName(chosenName ?? event.replaceAll(/\s/g, ''));
  return { ...definition, name, isNamed: chosenName !== undefined };
}

function defineFromTerms(sysfs: Sysfs, pmu: string, terms: readonly Term[], name: string): EventDefinition {
  const type = parseId(sysfs.readPmu(`${pmu}/type`));
  if (type === undefined) return lacking(name, whyAbsent(sysfs, pmu, name));
  const coreType = sysfs.coreTypes().find((candidate) => candidate.pmu === pmu);
  const formats = sysfs.listPmus(`${pmu}/format`);
  const alias = terms.find(({ key, value }) => value === undefined && !formats.includes(key));
  const aliasTerms = alias && sysfs.readPmu(`${pmu}/events/${alias.key}`);

  if (alias && aliasTerms === undefined) {
    const generic = terms.length === 1 ? findGenericEvent(alias.key) : undefined;
    if (generic?.type === EventType.software) {
      if (type === EventType.software) return defineSoftwareEvent(name, generic.config);
    } else if (generic && sysfs.corePmus().some((core) => core.pmu === pmu)) {
      return defineCoreEvent(sysfs, generic, coreType ? [coreType] : []);
    }
    const suggestion = didYouMean(alias.key, [...aliasesOf(sysfs, pmu), ...formats]);
    if (suggestion) throw unknownEvent(name, suggestion);
    if (isVendorName(alias.key)) return lacking(name, { kind: 'vendor-event' });
    return lacking(name, { kind: 'no-pmu-event', pmu, event: alias.key });
  }

  const expanded = [
    ...(aliasTerms ? parseTerms(aliasTerms, name) : []),
    ...terms.filter((term) => term !== alias),
  ];
  const config = encode(sysfs, pmu, expanded, name);
  if (type === EventType.software) return defineSoftwareEvent(name, config[0]);
  if (sysfs.readPmu(`${pmu}/cpumask`) !== undefined) {
    return lacking(name, { kind: 'machine-wide-pmu', pmu });
  }
  const measure = alias && measureOf(sysfs, `${pmu}/events/${alias.key}`);
  if (measure && !(measure.scale > 0 && measure.scale < Infinity))
    return lacking(name, { kind: 'bad-scale', pmu });
  return {
    name,
    encodings: [{ type, config, coreType }],
    measure,
    kernelOnly: type === EventType.tracepoint,
  };
}
