// Walks of trees that workloads wrote, on the addon's own threads. They follow no link and cross no mount.
import { setMaxListeners } from 'node:events';
import { loadAddon } from './addon.js';

type Cancellation = { readonly brand: unique symbol };

interface TreeBinding {
  createCancellation(): Cancellation;
  cancel(cancellation: Cancellation): void;
  measureTree(path: string, cancellation: Cancellation): Promise<number>;
  deleteTree(top: string, path: string, cancellation: Cancellation): Promise<void>;
}

async function walk<T>(
  signal: AbortSignal | undefined,
  start: (binding: TreeBinding, cancellation: Cancellation) => Promise<T>,
): Promise<T> {
  signal?.throwIfAborted();
  const binding = loadAddon<TreeBinding>();
  const cancellation = binding.createCancellation();
  const cancel = () => binding.cancel(cancellation);
  // Any number of walks may share a signal, and Node would print a warning at the eleventh.
  if (signal) setMaxListeners(0, signal);
  signal?.addEventListener('abort', cancel);
  return start(binding, cancellation).finally(() => signal?.removeEventListener('abort', cancel));
}

/** The space that the contents of a directory take. What cannot be read is left out. */
export function measureTree(path: string, signal?: AbortSignal): Promise<number> {
  return walk(signal, (binding, cancellation) => binding.measureTree(path, cancellation));
}

/** Deletes `path`, which is relative to `top`. It deletes all that it can, and then throws the first failure. */
export function deleteTree(top: string, path: string, signal?: AbortSignal): Promise<void> {
  return walk(signal, (binding, cancellation) => binding.deleteTree(top, path, cancellation));
}
