import type { TimeUnit } from '../../metrics/bench-format.js';
import type { BenchReport } from '../../metrics/bench-report.js';
import { renderPage } from '../page.js';

export function benchmarkHtml(report: BenchReport, timeUnit?: TimeUnit): string {
  return renderPage({ name: 'benchmark', title: 'isometer bench', data: { report, timeUnit } });
}
