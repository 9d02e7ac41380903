// Serves the FUSE device on standard input. It knows only INIT and STATFS, as fuse(4) lays them out, and takes
// 150 ms over each STATFS. It gives its free inodes as CephFS does.
import { readSync, writeSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';

const STATFS = 17;
const VERSION = [7n | (22n << 32n), 0n, 0n];
// Blocks in all, free and available; inodes in all and free; the two sizes of a block.
const FIGURES = [100n, 60n, 50n, 7n, 2n ** 64n - 1n, 4096n, 4096n, 0n, 0n, 0n];

const request = Buffer.alloc(1 << 20);
try {
  for (;;) {
    readSync(0, request);
    const body = request.readUInt32LE(4) === STATFS ? await sleep(150, FIGURES) : VERSION;
    writeSync(0, new BigUint64Array([BigInt(16 + 8 * body.length), request.readBigUInt64LE(8), ...body]));
  }
} catch (error) {
  // That is how the kernel says that it was unmounted.
  if (error.code !== 'ENODEV') throw error;
}
