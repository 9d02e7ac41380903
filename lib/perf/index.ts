export { checkEvents, DEFAULT_EVENTS } from './catalog.js';
export { type PerfProbe, probePerf } from './probe.js';
export { type DerivedRates, derivedRates } from './rates.js';
