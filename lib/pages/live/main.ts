import type { LiveSample } from '../../export/live-data.js';
import { formatSpan, formatZone } from '../../export/quantity.js';
import { formatBytes } from '../../metrics/format.js';
import { WRITES, type WriteKind } from '../../metrics/method.js';
import { element } from '../dom.js';
import { TargetChoice } from '../recording/choice.js';
import { candidatesOf, highestOf } from './choice.js';
import { LivePanel, type PanelSpec } from './live-panel.js';
import { LONGEST_SECONDS, Model, type Track } from './model.js';
import { trackList } from './track-list.js';
import '../recording/recording.css';
import './live.css';

const RECONNECT_MS = 2000;
const SPANS = [60, 120, 300, LONGEST_SECONDS];
const FLOW = { unit: 'bytes/s', shownUnit: 'bytes per second', least: 2 ** 16 };
const PANELS: readonly (PanelSpec & { writeKind?: WriteKind })[] = [
  { title: 'CPU', unit: 'ratio', shownUnit: '% of one core', figure: 'cpu', high: 'cpuPeak', least: 0.05 },
  { title: 'Memory', unit: 'bytes', shownUnit: 'bytes', figure: 'memory', least: 2 ** 20 },
  { title: 'Read from storage', figure: 'read', ...FLOW },
  ...(Object.keys(WRITES) as WriteKind[]).map((writeKind) => ({
    title: `Bytes ${WRITES[writeKind].label}`,
    figure: 'write' as const,
    ...FLOW,
    shownUnit: 'per second',
    writeKind,
  })),
];
const KEY =
  '100% is one core. The band above a CPU line reaches the highest rate that was seen within each interval. ' +
  'Memory includes page cache, and a cgroup includes those beneath it. A blank is a time with no reading. ' +
  'Each chart draws its own five highest, or those that you tick. On a chart, ← and → move the cursor.';

const choice = new TargetChoice<string>();
choice.onChoice = draw;
const list = trackList(choice, draw);
const title = element('h1', {}, 'isometer');
const facts = element('p', { className: 'muted' });
const status = element('output', {}, 'Connecting');
/** A panel is made anew whenever its tracks change. */
const slots = PANELS.map((spec) => ({
  spec,
  node: element('div', { className: 'slot' }),
  tracks: [] as Track[],
  panel: undefined as LivePanel | undefined,
}));
const charts = element('div', { className: 'charts' }, ...slots.map(({ node }) => node));
const span = element(
  'select',
  { ariaLabel: 'Time in view', onchange: draw },
  ...SPANS.map((seconds) => element('option', {}, `Last ${seconds / 60} min`)),
);
const pause = element('button', { onclick: togglePause }, 'Pause');
const follow = element('button', { onclick: () => choice.clear() }, 'Follow the busiest');
let model: Model | undefined;
/** What has come during a pause. */
let held: LiveSample[] | undefined;
let isConnected = false;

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
    `times in ${formatZone(-new Date().getTimezoneOffset())}`,
  ].join(' · ');
}

function fill(slot: (typeof slots)[number], tracks: Track[]): void {
  if (tracks.length === slot.tracks.length && tracks.every((track, at) => track === slot.tracks[at])) return;
  const { scrollY } = window;
  const hadFocus = slot.node.contains(document.activeElement);
  const colors = choice.colorsOf(tracks.map(({ id }) => id));
  const lines = tracks.map((track) => [track, colors.get(track.id) as string] as const);
  slot.panel?.destroy();
  slot.node.replaceChildren();
  slot.tracks = tracks;
  slot.panel = tracks.length > 0 ? new LivePanel(slot.node, slot.spec, lines) : undefined;
  if (hadFocus) slot.panel?.focus();
  window.scrollTo({ top: scrollY });
}

function draw(): void {
  status.textContent = isConnected ? (held ? 'Paused' : 'Live') : 'Not connected. Trying again.';
  status.className = isConnected && !held ? 'live' : '';
  pause.textContent = held ? 'Resume' : 'Pause';
  follow.disabled = choice.ticked.size === 0;
  if (!model) return;
  const { tracks, hello } = model;
  const seconds = SPANS[span.selectedIndex] ?? 60;
  const isTicked = choice.ticked.size > 0;
  const candidates = isTicked
    ? [...choice.ticked].flatMap((id) => tracks.get(id) ?? [])
    : candidatesOf(model, seconds / hello.intervalSeconds);
  for (const slot of slots) {
    const { spec } = slot;
    const fitting = candidates.filter(
      ({ writeKind = 'disk' }) => writeKind === (spec.writeKind ?? writeKind),
    );
    fill(slot, isTicked ? fitting : highestOf(fitting, spec, slot.tracks));
    slot.panel?.draw(model, seconds);
  }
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
