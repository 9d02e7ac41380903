import { rename, rm, writeFile } from 'node:fs/promises';

/** A reader finds the old text or the new, never a part. With `flush` that holds after a power cut too. */
export async function replaceFile(
  path: string,
  text: string,
  { flush = true, partial = `${path}.partial` } = {},
): Promise<void> {
  try {
    await writeFile(partial, text, { flush });
    await rename(partial, path);
  } catch (error) {
    await rm(partial, { force: true });
    throw error;
  }
}
