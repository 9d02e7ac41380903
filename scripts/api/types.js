// The exports of each entry point in package.json, then each declaration that they reach, once.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Extractor, ExtractorConfig } from '@microsoft/api-extractor';

function extract(scratch, entry) {
  const config = ExtractorConfig.prepare({
    packageJsonFullPath: resolve('package.json'),
    configObject: {
      projectFolder: resolve('.'),
      mainEntryPointFilePath: entry,
      newlineKind: 'lf',
      compiler: {
        overrideTsconfig: {
          compilerOptions: {
            module: 'nodenext',
            target: 'esnext',
            types: ['node'],
            strict: true,
            skipLibCheck: true,
          },
          files: [entry],
        },
      },
      apiReport: {
        enabled: true,
        reportFileName: 'types',
        reportFolder: scratch,
        reportTempFolder: scratch,
        includeForgottenExports: true,
      },
    },
  });
  const messageCallback = (message) => {
    message.handled = message.logLevel !== 'error';
  };
  if (Extractor.invoke(config, { localBuild: true, messageCallback }).errorCount > 0)
    throw new Error('API Extractor failed');
  return readFileSync(`${scratch}/types.api.md`, 'utf8');
}

/** Without comments; with a table's names, a long union's members and the sorted exports each on a line. */
function compact(markdown) {
  const code = markdown
    .split('\n')
    .filter((line) => !/^\s*(\/\/|\/\*\*|\*|```|#+ |> |import |export \{ isometer|$)/.test(line))
    .map((line) => line.replace(/^ +/, (indent) => ' '.repeat(indent.length / 2)))
    .join('\n')
    .replace(/^(const \w+: \()(".*")\)\[\];/gm, (_, head, names) =>
      [head, ...names.split(' | ').sort()].join('\n  | ').concat('\n)[];'),
    )
    .replace(/^type \w+ =(?= '.{100})(.*)/gm, (line) =>
      line.replace(/ [|=] (?=')/g, (bar) => `${bar === ' = ' ? ' =' : ''}\n  | `),
    );
  const lists = [];
  const declarations = code.replace(
    /^declare namespace (\w+) \{\n {2}export \{\n([^}]*)\}\n\}\n/gm,
    (_, name, names) => {
      const sorted = names.trim().split(/,\s+/).sort();
      lists.push(`module '${name.replace('_', '/')}' exports\n  ${sorted.join('\n  ')}\n`);
      return '';
    },
  );
  return [...lists, declarations].join('\n');
}

export function describeTypes(scratch) {
  const { exports } = JSON.parse(readFileSync('package.json', 'utf8'));
  const entry = `${scratch}/entry-points.d.ts`;
  const namespaces = Object.entries(exports)
    .filter(([, { types }]) => types)
    .map(([path, { types }]) => {
      const name = `isometer${path.slice(1)}`.replace(/\W/g, '_');
      return `import * as ${name} from '${resolve(types).replace(/\.d\.ts$/, '.js')}';\nexport { ${name} };\n`;
    });
  writeFileSync(entry, namespaces.join(''));
  return compact(extract(scratch, entry));
}
