import type { LiveSample } from '../../export/live-data.js';
import { formatSpan } from '../../export/quantity.js';
import { formatBytes } from '../../metrics/format.js';
import { WRITES, type WriteKind } from '../../metrics/method.js';
import { element } from '../dom.js';
import { Choice } from './choice.js';
import { LivePanel, type PanelSpec } from './live-panel.js';
import { LONGEST_SECONDS, Model, type Track } from './model.js';
import { trackList } from './track-list.js';
import '../recording/recording.css';
import './live.css';

const RECONNECT_MS = 2000;
const SPANS = [60, 120, 300, LONGEST_SECONDS];
const PANELS: readonly PanelSpec[] = [
  { title: 'CPU', unit: 'ratio', figure: 'cpu', high: 'cpuPeak', least: 0.05 },
  { title: 'Memory', unit: 'bytes', figure: 'memory', least: 2 ** 20 },
  { title: 'Read from storage', unit: 'bytes/s', figure: 'read', least: 2 ** 16 },
];
const WRITE_KINDS = Object.keys(WRITES) as WriteKind[];
const KEY =
  '100% is one core. The band above a CPU line reaches the highest rate that was seen within each interval. ' +
  'Memory includes page cache, and a cgroup includes those beneath it. A blank is a time with no reading.';

const choice = new Choice();
const list = trackList(choice, draw);
const title = element('h1', {}, 'isometer');
const facts = element('p', { className: 'muted' });
const status = element('output', {}, 'Connecting');
const charts = element('div', { className: 'charts' });
const span = element(
  'select',
  { ariaLabel: 'Time in view', onchange: draw },
  ...SPANS.map((seconds) => element('option', {}, `Last ${seconds / 60} min`)),
);
const pause = element('button', { onclick: togglePause }, 'Pause');
const follow = element('button', { onclick: followBusiest }, 'Follow the busiest');
let model: Model | undefined;
let panels: LivePanel[] = [];
/** The tracks for which the panels were made, and what the writes of each counted then. */
let drawn: (readonly [Track, WriteKind | undefined])[] | undefined;
/** What has come during a pause. */
let held: LiveSample[] | undefined;
let isConnected = false;

function followBusiest(): void {
  choice.isAutomatic = true;
  draw();
}

function togglePause(): void {
  const samples = held;
  held = samples ? undefined : [];
  receive(samples ?? []);
  draw();
}

function receive(samples: readonly LiveSample[]): void {
  if (held) {
    held.push(...samples);
    // Nothing older could be drawn.
    const oldest = (samples[0]?.timestamp ?? 0) - LONGEST_SECONDS * 1000;
    held.splice(
      0,
      held.findIndex(({ timestamp }) => timestamp >= oldest),
    );
    return;
  }
  for (const sample of samples) model?.add(sample);
  model?.forgetOld();
}

function drawHeader({ hello, tracks }: Model): void {
  const count = (kind: string) => {
    const { length } = [...tracks.values()].filter((track) => track.kind === kind && !track.hasEnded);
    return `${length} ${kind}${length === 1 ? '' : 's'}`;
  };
  title.textContent = hello.hostname;
  facts.textContent = [
    `${hello.cpus} CPUs`,
    formatBytes(hello.memoryBytes),
    count('container'),
    count('cgroup'),
    `sampled every ${formatSpan(hello.intervalSeconds)}`,
  ].join(' · ');
}

function draw(): void {
  status.textContent = isConnected ? (held ? 'Paused' : 'Live') : 'Not connected. Trying again.';
  status.className = isConnected && !held ? 'live' : '';
  pause.textContent = held ? 'Resume' : 'Pause';
  follow.disabled = choice.isAutomatic;
  if (!model) return;
  const { tracks, hello } = model;
  const seconds = SPANS[span.selectedIndex] ?? 60;
  choice.follow(model, seconds / hello.intervalSeconds);
  const shown = [...choice.shown].flatMap(([id, color]) =>
    tracks.has(id) ? [[tracks.get(id) as Track, color] as const] : [],
  );
  const isStale = drawn?.some(
    ([track, kind], index) => track !== shown[index]?.[0] || kind !== track.writeKind,
  );
  if (drawn?.length !== shown.length || isStale) {
    const { scrollY } = window;
    for (const panel of panels) panel.destroy();
    charts.replaceChildren();
    panels = PANELS.map((spec) => new LivePanel(charts, spec, shown));
    for (const kind of WRITE_KINDS) {
      const writers = shown.filter(([{ writeKind = 'disk' }]) => writeKind === kind);
      const title = `Bytes ${WRITES[kind].label}`;
      if (writers.length > 0)
        panels.push(
          new LivePanel(charts, { title, unit: 'bytes/s', figure: 'write', least: 2 ** 16 }, writers),
        );
    }
    drawn = shown.map(([track]) => [track, track.writeKind]);
    window.scrollTo({ top: scrollY });
  }
  for (const panel of panels) panel.draw(model, seconds);
  list.draw(model);
  drawHeader(model);
}

let frame = 0;
function drawSoon(): void {
  cancelAnimationFrame(frame);
  frame = requestAnimationFrame(draw);
}

function connect(): void {
  const source = new EventSource(`samples?history=${LONGEST_SECONDS}s`);
  source.addEventListener('hello', ({ data }) => {
    // An agent that has restarted counts its ticks afresh.
    model = new Model(JSON.parse(data));
    held = undefined;
    isConnected = true;
    drawSoon();
  });
  source.addEventListener('samples', ({ data }) => {
    receive(JSON.parse(data));
    if (!held) drawSoon();
  });
  // The browser itself would give up at the 503 of an agent that is starting.
  source.onerror = () => {
    source.close();
    isConnected = false;
    drawSoon();
    setTimeout(connect, RECONNECT_MS);
  };
}

document.body.append(
  element('header', {}, title, facts),
  element('nav', {}, span, pause, follow, status, element('a', { href: 'metrics' }, '/metrics')),
  element(
    'div',
    { className: 'columns' },
    list.node,
    element('main', {}, charts, element('footer', { className: 'muted' }, KEY)),
  ),
);
connect();
