// Compiling the CLI takes longer than a short run does, so the build saves V8's bytecode beside it.
// Another version of Node rejects that, and compiles the source instead.
import fs = require('node:fs');
import url = require('node:url');
import vm = require('node:vm');
import platform = require('../common/platform.js');
import errors = require('../common/errors.js');
import exitStatus = require('./exit-status.js');

function start(): void {
  const [command] = process.argv.slice(2).filter((word) => word !== 'help' && word !== '--');
  const filename = `${__dirname}/${command === 'agent' || command === 'run' ? command : 'cli'}-bundle.js`;
  const source = fs.readFileSync(filename, 'utf8');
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
