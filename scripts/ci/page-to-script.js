// Prints a shell script that does what a reader of a Markdown page would: page-to-script.js PAGE root|user
//
//   sh                            Is run, in one shell with the blocks before it
//   console                       Its lines that start with "$ " are run
//   A first line of "// a.mjs"    Is saved under that name; "# a.yaml" likewise
//   Any other js                  Is run as a module, in the directory $PROJECT
//
// A block after <!-- ci: root --> is left out for a plain user, and one after <!-- ci: skip, WHY --> for everyone.
import { readFileSync } from 'node:fs';

const [page, reader] = process.argv.slice(2);
const BLOCK = /(?:^<!-- ci: (?<mark>.*) -->\s+)?^```(?<language>.*)\n(?<code>[\s\S]*?)^```$/gm;

const withInput = (command, text) => `${command} <<'END_OF_BLOCK'\n${text}END_OF_BLOCK`;

function stepOf({ mark, language, code }) {
  if (mark?.startsWith('skip, ') || (mark === 'root' && reader !== 'root')) return '';
  if (mark && mark !== 'root') throw new Error(`${page}: unknown mark "${mark}"`);
  if (language === 'sh') return code;
  if (language === 'console') return code.match(/(?<=^\$ ).*/gm).join('\n');
  const file = code.match(/^(?:\/\/|#) ([\w-]+\.\w+)\n/)?.[1];
  if (file) return withInput(`cat > ${file}`, code);
  if (language === 'js') return withInput('env -C "$PROJECT" node --input-type=module', code);
  throw new Error(`${page}: cannot run a block of "${language}". Name its file, or mark it.`);
}

const steps = Array.from(readFileSync(page, 'utf8').matchAll(BLOCK), ({ groups }) => stepOf(groups));
if (!steps.some(Boolean)) throw new Error(`${page} has nothing to run`);
console.log(steps.join('\n'));
