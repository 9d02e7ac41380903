import { printable } from '../../common/text.js';
import type { Diagnosis } from '../../doctor/diagnose.js';

const HEADINGS: Record<string, string> = {
  measure: 'Measuring',
  limit: 'Limits',
  perf: 'perf counters',
  gpu: 'GPUs',
};

/** One fix often closes many gaps, so fixes are numbered and listed once. */
export function formatDiagnosis({ machine, checks }: Diagnosis): string {
  const { kernel, arch, node, uid, cgroups } = machine;
  const lines = [`Linux ${kernel} ${arch}, cgroups ${cgroups}, Node ${node}, uid ${uid}`];
  const fixes = [...new Set(checks.flatMap((check) => (check.status !== 'ok' && check.fix) || []))];
  const width = Math.max(...checks.map(({ title }) => title.length));
  let lastGroup: string | undefined;
  for (const check of checks) {
    const [group = ''] = check.id.split('.');
    if (group !== lastGroup) lines.push('', HEADINGS[group] ?? group);
    lastGroup = group;
    const gap = check.status === 'ok' ? undefined : check;
    const note = [check.detail, gap?.reason].filter(Boolean).join(', because ');
    const pointer = gap?.fix ? ` [${fixes.indexOf(gap.fix) + 1}]` : '';
    lines.push(`  ${check.status.padEnd(7)}  ${check.title.padEnd(width)}  ${note}${pointer}`.trimEnd());
  }
  if (fixes.length > 0) lines.push('', 'Fixes', ...fixes.map((fix, index) => `  [${index + 1}] ${fix}`));
  return `${lines.map(printable).join('\n')}\n`;
}
