// The application that the recipes of docs/install.md bundle.
import { bench, run } from 'isometer';
import pidusage from 'isometer/pidusage';

void Promise.all([run(['sh', '-c', 'exit 3']), pidusage(process.pid), bench(['true'], { runs: 2 })]).then(
  ([{ exitCode }, { pid }, { results }]) =>
    console.log(exitCode, pid === process.pid, results[0].runs.length),
);
