// Compiled, strictly, as an ES module and as CommonJS, against the installed package.
import { Containerizer, IsometerError, monitor, type RunResult, run, usage } from 'isometer';
import pidusage from 'isometer/pidusage';

export async function use(): Promise<(number | string | undefined)[]> {
  const result: RunResult = await run(['true'], { limits: { memory: '1G' } });
  // @ts-expect-error There is no such limit.
  await run(['true'], { limits: { memmory: '1G' } });
  // @ts-expect-error What was not measured is absent.
  (await usage(1)).cpu.userSeconds;
  await using owner = new Containerizer();
  owner.on('terminated', ({ exitCode }) => exitCode?.toFixed());
  for await (const batch of monitor({ host: true })) for (const row of batch.rows()) return [row.timeSeconds];
  return [result.cpu?.userSeconds, (await pidusage(1)).cpu, new IsometerError('CLOSED', '').code];
}
