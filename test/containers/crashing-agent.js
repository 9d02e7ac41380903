// Launches, updates and destroys containers until it is killed. It logs each call before and after.
import { writeSync } from 'node:fs';
import { Containerizer } from '../../dist/index.js';
import { seededRandom } from '../support/random.js';

const [workDir, seed, limitsPids] = process.argv.slice(2);
const random = seededRandom(Number(seed));
const owner = new Containerizer({ workDir });
const log = (entry) => writeSync(1, `${JSON.stringify(entry)}\n`);
const allotment = (size) =>
  limitsPids === 'true' ? { limits: { pids: size } } : { limits: { timeout: size * 1000 } };

async function logged(call, id, details, action) {
  log({ call, id, ...details });
  await action();
  log({ call, id, done: true, ...details });
}

async function churn(lane) {
  for (let count = 0; ; count++) {
    const id = `lane${lane}-${count}`;
    const exitCode = random(100);
    const seconds = random(3) === 0 ? random(100) / 1000 : 600;
    const command = ['sh', '-c', `: > started; sleep ${seconds}; exit ${exitCode}`, workDir];
    await logged('launch', id, { exitCode, seconds, size: 500 }, () =>
      owner.launch(id, { command, ...allotment(500) }),
    );
    for (let updates = random(4); updates > 0; updates--) {
      const size = 501 + random(400);
      await logged('update', id, { size }, () => owner.update(id, allotment(size)));
    }
    if (random(4) > 0) await logged('destroy', id, {}, () => owner.destroy(id));
  }
}

await owner.recover();
log({ call: 'ready' });
await Promise.all([churn(0), churn(1), churn(2)]);
