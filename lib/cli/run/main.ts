// `run` is bundled apart as well, because loading the other commands' code would take a tenth of a short run.
import { existsSync, readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { Script } from 'node:vm';
import { runProgram } from '../program.js';
import { defineRun } from './define.js';

/** This bundle lacks their code too. If such a word turns out to be the workload's, the start is only a little slower. */
const RECORDING_FLAG = /^--(record|html|profile(-rate|-event|-buffer)?)(=|$)/;

function startWholeCli(): void {
  const url = new URL('cli-bundle.js', import.meta.url);
  const filename = fileURLToPath(url);
  const cachedData = existsSync(`${filename}.cache`) ? readFileSync(`${filename}.cache`) : undefined;
  new Script(readFileSync(filename, 'latin1'), { filename, cachedData }).runInThisContext()(
    require,
    url.href,
  );
}

if (process.argv.some((word) => RECORDING_FLAG.test(word))) startWholeCli();
else runProgram(defineRun);
