import type { AgentFeature } from './feature.js';
import { scheduler } from './scheduler/feature.js';
import { telemetry } from './telemetry/index.js';

/** In the order in which they start. */
export const FEATURES: readonly AgentFeature[] = [scheduler, telemetry];
