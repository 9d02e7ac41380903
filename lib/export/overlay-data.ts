import type { Overlay } from '../profile/overlay.js';

export type OverlayData = Overlay;

export const packOverlay = (overlay: Overlay): OverlayData => overlay;
