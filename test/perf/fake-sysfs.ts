import { mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname, join } from 'node:path';
import { onTestFinished } from 'vitest';

/** A sysfs with this machine's CPUs. Paths are under the PMUs' directory, unless they start with `/`. */
export function fakeSysfs(files: Record<string, string | number>): string {
  const root = mkdtempSync(join(tmpdir(), 'isometer-sysfs-'));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const online = readFileSync('/sys/devices/system/cpu/online', 'utf8');
  for (const [name, text] of Object.entries({ '/devices/system/cpu/online': online, ...files })) {
    const path = join(root, name.startsWith('/') ? '' : 'bus/event_source/devices', name);
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, `${text}\n`);
  }
  return root;
}
