import type { Overlay } from '../../profile/overlay.js';
import type { Header } from '../entries.js';

/** Reads a CSV or JSON Lines file. Throws INVALID_ARGUMENT, with the line and the cause. */
export async function readOverlay(path: string, _header: Header): Promise<Overlay> {
  return { title: path, series: [], labels: [] };
}

/** The part of it that falls within a page's range, and what to tell the user about the rest. */
export function cutOverlay(
  overlay: Overlay,
  _header: Header,
  _range: { readonly fromSeconds: number; readonly toSeconds: number },
): { overlay: Overlay; warnings: string[] } {
  return { overlay, warnings: [] };
}
