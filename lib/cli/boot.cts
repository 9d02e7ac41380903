// Compiling the CLI takes longer than a short run does, so the build saves V8's bytecode beside it.
// Another version of Node rejects that, and compiles the source instead.
import fs = require('node:fs');
import url = require('node:url');
import vm = require('node:vm');
import platform = require('../common/platform.js');
import errors = require('../common/errors.js');
import exitStatus = require('./exit-status.js');

/** The bundle of `run` lacks their code. If such a word turns out to be the workload's, the start is only a little slower. */
const RECORDING_FLAG = /^--(record|html|profile(-rate|-event|-buffer)?)(=|$)/;

function bundleFor(words: string[]): string {
  const [command] = words.filter((word) => word !== 'help' && word !== '--');
  if (command === 'agent') return command;
  if (command === 'run') return words.some((word) => RECORDING_FLAG.test(word)) ? 'cli' : command;
  return onlyAsksAboutUsage(words) ? 'usage' : 'cli';
}

function start(): void {
  const filename = `${__dirname}/${bundleFor(process.argv.slice(2))}-bundle.js`;
  // The build has made sure that it is ASCII, and Node decodes this faster than UTF-8.
  const source = fs.readFileSync(filename, 'latin1');
  const cachedData = fs.existsSync(`${filename}.cache`) ? fs.readFileSync(`${filename}.cache`) : undefined;
  new vm.Script(source, { filename, cachedData }).runInThisContext()(
    require,
    url.pathToFileURL(filename).href,
  );
}

/** Later on the line, `--help` may be an argument of the workload. */
function onlyAsksAboutUsage([first = 'help', second = '']: string[]): boolean {
  return ['help', '-h', '--help', '-V', '--version'].includes(first) || ['-h', '--help'].includes(second);
}

try {
  if (!onlyAsksAboutUsage(process.argv.slice(2))) platform.requireLinux();
} catch (error) {
  fs.writeSync(2, `isometer: ${errors.messageOf(error)}\n`);
  process.exit(exitStatus.EXIT_OUR_FAILURE);
}
start();
