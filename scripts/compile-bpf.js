// Compiles the BPF programs into a header that is committed, so that building the addon needs no clang.
// With --check it compares instead.
import { spawnSync } from 'node:child_process';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename, resolve } from 'node:path';

// Another version would choose other instructions, and the verifier has only been shown these.
const COMPILER = 'clang-14';
const FLAGS = '-target bpf -mcpu=v3 -O2 -std=gnu11 -ffreestanding -fno-stack-protector -Wall -Werror'.split(
  ' ',
);
const SOURCES = 'native/trace/bpf/programs';
const OUTPUT = 'native/trace/bpf/compiled.inc';

const INSTRUCTION_BYTES = 8;
const LOAD_CONSTANT = 0x18;
const PSEUDO_FUNCTION = 4;

function slices(bytes, size) {
  return Array.from({ length: bytes.length / size }, (_, index) =>
    bytes.subarray(index * size, (index + 1) * size),
  );
}

/** The sections of an ELF object, by name. */
function readSections(elf) {
  const start = Number(elf.readBigUInt64LE(40));
  const sections = slices(elf.subarray(start, start + 64 * elf.readUInt16LE(60)), 64).map((header) => {
    const offset = Number(header.readBigUInt64LE(24));
    return {
      name: header.readUInt32LE(0),
      bytes: elf.subarray(offset, offset + Number(header.readBigUInt64LE(32))),
    };
  });
  const names = sections[elf.readUInt16LE(62)].bytes;
  return new Map(
    sections.map(({ name, bytes }) => [names.toString('latin1', name, names.indexOf(0, name)), bytes]),
  );
}

/** Puts the steps of loops, which are in .text, after the program, and points the program at them. */
function link(sections) {
  const section = (name) => sections.get(name) ?? Buffer.alloc(0);
  const main = section('program');
  const code = Buffer.concat([main, section('.text')]);
  const symbols = slices(section('.symtab'), 24);
  const textIndex = [...sections.keys()].indexOf('.text');
  for (const [name, base] of [
    ['.relprogram', 0],
    ['.rel.text', main.length],
  ]) {
    for (const relocation of slices(section(name), 16)) {
      const at = base + Number(relocation.readBigUInt64LE(0));
      const symbol = symbols[relocation.readUInt32LE(12)];
      if (code[at] !== LOAD_CONSTANT || symbol.readUInt16LE(6) !== textIndex) {
        throw new Error(
          'A program refers to data or calls a function. It may only give a function to `loop`.',
        );
      }
      const target = main.length + Number(symbol.readBigUInt64LE(8)) + code.readInt32LE(at + 4);
      code[at + 1] |= PSEUDO_FUNCTION << 4;
      code.writeInt32LE((target - at) / INSTRUCTION_BYTES - 1, at + 4);
    }
  }
  return slices(code, INSTRUCTION_BYTES).map((bytes) => `0x${bytes.readBigUInt64LE().toString(16)}`);
}

function compile(file) {
  const { error, status, stdout } = spawnSync(COMPILER, [...FLAGS, '-c', `${SOURCES}/${file}`, '-o', '-'], {
    stdio: ['ignore', 'pipe', 'inherit'],
  });
  if (error)
    console.error(`Cannot run ${COMPILER} (${error.code}). Debian 12 has it in the package of that name.`);
  if (status !== 0) process.exit(1);
  const words = link(readSections(stdout));
  const name = basename(file, '.c').replace(/(?:^|_)(.)/g, (_, letter) => letter.toUpperCase());
  return `constexpr uint64_t k${name}Code[] = {\n${words.join(',').replace(/.{1,110}(,|$)/g, '$&\n')}};\n`;
}

process.chdir(resolve(import.meta.dirname, '..'));
const files = readdirSync(SOURCES).filter((file) => file.endsWith('.c'));
const heading = `// Made from programs/*.c by \`node scripts/compile-bpf.js\`, and under their licence. Do not edit it.\n`;
const text = [heading, ...files.sort().map(compile)].join('\n');
if (!process.argv.includes('--check')) writeFileSync(OUTPUT, text);
else if (readFileSync(OUTPUT, 'utf8') !== text) {
  console.error(`${OUTPUT} does not match ${SOURCES}. Run \`node scripts/compile-bpf.js\`.`);
  process.exitCode = 1;
}
