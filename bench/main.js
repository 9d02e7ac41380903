// Runs the suites in bench/suites, or those named as arguments.
import { readdirSync } from 'node:fs';
import { availableParallelism, loadavg, release } from 'node:os';
import { basename, join } from 'node:path';
import { formatComparison, meetsTarget } from './support/report.js';
import { Skip } from './support/skip.js';

// Reading a certificate bundle would double Node's start-up time, and flatter every ratio to it.
delete process.env.NODE_EXTRA_CA_CERTS;

const known = readdirSync(join(import.meta.dirname, 'suites'))
  .filter((file) => file.endsWith('.js'))
  .map((file) => basename(file, '.js'));
const chosen = process.argv.length > 2 ? process.argv.slice(2) : known;
const unknown = chosen.find((name) => !known.includes(name));
if (unknown !== undefined) {
  console.error(`bench: there is no suite "${unknown}". The choices are: ${known.join(', ')}.`);
  process.exit(2);
}

const tally = { met: 0, missed: 0, skipped: 0, failed: 0 };

function report(comparison) {
  console.log(formatComparison(comparison));
  if (comparison.target) tally[meetsTarget(comparison) ? 'met' : 'missed']++;
}

console.log(
  `Node ${process.version}, Linux ${release()}, ${availableParallelism()} CPUs, load ${loadavg()[0].toFixed(2)}`,
);
for (const name of chosen) {
  const { default: benchmarks } = await import(`./suites/${name}.js`);
  for (const [title, measure] of Object.entries(benchmarks)) {
    console.log(`\n${name}: ${title}`);
    try {
      await measure(report);
    } catch (error) {
      console.log(error instanceof Skip ? `  skipped: ${error.message}` : `  FAILED: ${error.stack}`);
      tally[error instanceof Skip ? 'skipped' : 'failed']++;
    }
  }
}
const counts = Object.entries(tally).map(([outcome, count]) => `${count} ${outcome}`);
console.log(`\n${counts.join(', ')}`);
process.exitCode = tally.missed + tally.failed > 0 ? 1 : 0;
