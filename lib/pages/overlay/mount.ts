import type { OverlayData } from '../../export/overlay-data.js';
import type { TimeView } from '../recording/view.js';

export async function mountOverlays(
  _parent: HTMLElement,
  _overlays: readonly OverlayData[],
  _view: TimeView,
) {}
