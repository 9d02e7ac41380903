import { loadAddon } from './addon.js';

interface Lz4Binding {
  compressLz4(input: Uint8Array, step: number, output: Uint8Array, start: number): number;
}

export const lz4Binding = (): Lz4Binding => loadAddon();
