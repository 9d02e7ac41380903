import { printable } from '../../common/text.js';
import {
  describeCheck,
  describeVerdict,
  describeWarning,
  formatRatio,
  formatterFor,
  type TimeUnit,
} from '../../metrics/bench-format.js';
import { type MetricKey, metricEntries, metricTitle } from '../../metrics/bench-metrics.js';
import type { BenchReport, CommandReport } from '../../metrics/bench-report.js';
import { eventModeNotes } from '../../metrics/format.js';
import { colorAt, type uPlot } from '../chart.js';
import { element, pageData, swatch } from '../dom.js';
import { drawDistribution, drawRunOrder } from './plots.js';
import './style.css';

const { report, timeUnit } = pageData<{ report: BenchReport; timeUnit?: TimeUnit }>();
const { results, machine, gate, warnings, stoppedBy } = report;
const HEADINGS = ['command', 'runs', 'median', 'IQR', 'min', 'max', 'outliers', 'ratio [95% interval]', ''];

const card = (title: (Node | string)[], ...body: Node[]) =>
  element('section', { className: 'card' }, element('h2', {}, ...title), ...body);
const nameOf = ({ label }: CommandReport, index: number) => [swatch(colorAt(index)), printable(label)];

function formatOf(key: MetricKey, among: readonly CommandReport[]) {
  const summaries = among.flatMap(({ metrics }) => metrics[key] ?? []);
  const typical = summaries.reduce((most, { median, max }) => Math.max(most, median || max), 0);
  return formatterFor(summaries[0]?.unit ?? 'seconds', typical, timeUnit);
}

function rowOf(result: CommandReport, index: number, key: MetricKey): HTMLElement {
  const name = element('td', {}, ...nameOf(result, index));
  const summary = result.metrics[key];
  if (!summary) {
    const reason = result.times.length === 0 ? 'no run counted' : (result.unavailable[key] ?? 'not measured');
    return element(
      'tr',
      {},
      name,
      element('td', { className: 'muted', colSpan: HEADINGS.length - 1 }, reason),
    );
  }
  const {
    count,
    median,
    lowerQuartile,
    upperQuartile,
    min,
    max,
    outliers,
    versusReference: comparison,
  } = summary;
  const cells = [
    count === result.runs.length ? `${count}` : `${count} of ${result.runs.length}`,
    ...[median, upperQuartile - lowerQuartile, min, max].map(formatOf(key, [result])),
    `${outliers}`,
    comparison?.ratio ? formatRatio(comparison.ratio) : '',
  ];
  const verdict = comparison
    ? describeVerdict(comparison, key === 'wallSeconds')
    : result.isReference
      ? 'the reference'
      : '';
  return element(
    'tr',
    {},
    name,
    ...cells.map((text) => element('td', {}, text)),
    element('td', { className: comparison?.verdict ?? 'muted' }, verdict),
  );
}

const view = element('div');
let plots: uPlot[] = [];

function show(key: MetricKey): void {
  for (const plot of plots) plot.destroy();
  const heading = element('tr', {}, ...HEADINGS.map((text) => element('th', {}, text)));
  const table = element('table', {}, heading, ...results.map((result, index) => rowOf(result, index, key)));
  const distributions = results.flatMap((result, index) =>
    result.metrics[key] ? { result, index, host: element('div') } : [],
  );
  const runOrder = element('div', { id: 'run-order' });
  const notes = eventModeNotes(key.startsWith('perf.') ? results.map(({ method }) => method) : []).map(
    (note) => element('p', { className: 'muted' }, note),
  );
  view.replaceChildren(
    element('section', { className: 'card', id: 'comparison' }, table, ...notes),
    element(
      'div',
      { className: 'distributions' },
      ...distributions.map(({ result, index, host }) => card(nameOf(result, index), host)),
    ),
    card(['In the order of running'], runOrder),
  );
  plots = [
    ...distributions.map(({ result, index, host }) =>
      drawDistribution(host, result, key, colorAt(index), formatOf(key, [result])),
    ),
    drawRunOrder(runOrder, results, key, formatOf(key, results)),
  ];
}

const keys = new Set<MetricKey>([
  'wallSeconds',
  ...results.flatMap(({ metrics }) => metricEntries(metrics).map(([key]) => key)),
]);
const choice = element(
  'select',
  {},
  ...[...keys].map((key) => element('option', { value: key }, metricTitle(key))),
);
choice.onchange = () => show(choice.value as MetricKey);

const ending = { interrupt: 'interrupted', failure: 'stopped by a failure' }[stoppedBy as string];
const facts = [
  report.startedAt.replace('T', ' ').replace(/\..*/, ' UTC'),
  `${machine.cpuCount} × ${machine.cpuModel}`,
  `Linux ${machine.kernel}`,
  `seed ${report.seed}`,
];
document.body.append(
  element(
    'header',
    {},
    element('h1', {}, ending ? `Benchmark (${ending})` : 'Benchmark'),
    element('p', { className: 'muted' }, facts.join(' · ')),
    element('label', {}, 'Metric ', choice),
  ),
);
if (gate) {
  const checks = gate.checks.map((check) =>
    element('li', { className: check.status }, `${printable(check.label)}: ${describeCheck(check)}`),
  );
  document.body.append(
    card(
      [`Gate ${gate.passed ? 'passed' : 'failed'} against the ${gate.against}`],
      element('ul', {}, ...checks),
    ),
  );
}
if (warnings.length > 0) {
  const items = warnings.map((warning) => element('li', {}, describeWarning(warning)));
  document.body.append(card(['Warnings'], element('ul', {}, ...items)));
}
document.body.append(view);
show('wallSeconds');
