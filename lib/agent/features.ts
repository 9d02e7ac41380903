import type { AgentFeature } from './feature.js';

/** In the order in which they start. */
export const FEATURES: readonly AgentFeature[] = [];
