import { printable } from '../../common/text.js';
import type { TimeUnit } from '../../metrics/bench-format.js';
import type { BenchReport } from '../../metrics/bench-report.js';
import { noteLines, notesOf, pipedLine, tableOf } from './table.js';

const ZERO_WIDTH_SPACE = '\u200b';
const ENTITIES: Record<string, string> = {
  '|': 'vert',
  '=': 'equal',
  '*': 'ast',
  '/': 'slash',
  _: 'under',
  '+': 'plus',
  '~': 'tilde',
  '<': 'lt',
  $: 'dollar',
  '^': 'asciicirc',
};

/** Verbatim text has no escapes, so what would end it, or its cell, is spelled out as plain text. */
function cell(label: string): string {
  const text = printable(label);
  if (/^\S(.*\S)?$/.test(text) && !/\||=[^\w/]/.test(text)) return `=${text}=`;
  return text.replace(/\W|_/g, (character) => {
    if (character in ENTITIES) return `\\${ENTITIES[character]}{}`;
    // These have no entity, and make links, macros, LaTeX and raw snippets.
    return '[{@:\\'.includes(character) ? ZERO_WIDTH_SPACE + character + ZERO_WIDTH_SPACE : character;
  });
}

export function benchmarkOrg(report: BenchReport, timeUnit?: TimeUnit): string {
  const { header, rows } = tableOf(report, timeUnit, cell);
  return `${pipedLine(header)}|--+--+--+--+--|\n${rows.map(pipedLine).join('')}${noteLines(notesOf(report), ': ')}`;
}
