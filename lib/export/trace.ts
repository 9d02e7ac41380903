// Chrome's trace-event JSON, which Perfetto opens. Each target is a process, and each series one of its counters.
// The process table is one more, with a slice for each row.
import { WRITES, writeKindOf } from '../metrics/method.js';
import { commandLineOf } from '../processes/command-lines.js';
import { programOf } from '../processes/programs.js';
import type { EntrySink, Header, RecordedTarget } from '../recording/entries.js';
import type { RecordedProcesses } from '../recording/process-collector.js';
import type { Series } from '../recording/series.js';
import type { SpanSink } from '../recording/span-sink.js';
import { WRITE_BYTES } from '../recording/summary.js';
import { Tracker } from '../recording/tracks.js';
import { labelOf } from './wording.js';

const microsOf = (seconds: number) => Math.round(seconds * 1e6);
/** Made up, because a cgroup has none. 0 is the idle task's. */
const pidOf = (targetId: number) => targetId + 1;

/** Slices on one thread must nest or lie apart. So each process takes a lane that is free, and a lane is a thread. */
function* processEvents({ rows, fromSeconds, toSeconds }: RecordedProcesses, pid: number): Generator<object> {
  const slices = rows.map((row) => {
    const ts = microsOf(Math.max(row.startSeconds, fromSeconds));
    return {
      row,
      ts,
      end: Math.max(microsOf(Math.min(row.endSeconds ?? toSeconds, toSeconds)), ts + 1),
      tid: 0,
    };
  });
  const byEnd = slices.toSorted((one, other) => one.end - other.end);
  const free: number[] = [];
  let lanes = 0;
  let ended = 0;
  yield { ph: 'M', name: 'process_name', pid, args: { name: 'processes' } };
  for (const slice of slices.sort((one, other) => one.ts - other.ts)) {
    const { row, ts, end } = slice;
    for (let done = byEnd[ended]; done && done.end <= ts; done = byEnd[++ended]) free.push(done.tid);
    if (free.length === 0) {
      free.push(pid + ++lanes);
      yield { ph: 'M', name: 'thread_name', pid, tid: pid + lanes, args: { name: `lane ${lanes}` } };
    }
    slice.tid = free.pop() as number;
    const { parentPid, user, cpuSeconds, peakRssBytes, readBytes, writeBytes, exitCode, signal, atLeast } =
      row;
    const args = {
      commandLine: row.argv && commandLineOf(row),
      ...{ pid: row.pid, parentPid, user, cpuSeconds, peakRssBytes, readBytes, writeBytes },
      ...{ exitCode: exitCode ?? undefined, signal: signal ?? undefined, atLeast: atLeast?.join() },
    };
    yield { ph: 'X', cat: 'process', name: programOf(row), pid, tid: slice.tid, ts, dur: end - ts, args };
  }
}

/** `processes` is called at the end. */
export function traceExport(
  header: Header,
  write: (text: string) => void,
  processes?: () => RecordedProcesses | undefined,
): EntrySink {
  const extents = new Map<number, { start: number; end: number; gapEnd: number; hasWrites?: boolean }>();
  const targets = new Map<number | undefined, RecordedTarget>();
  let separator = '';
  let lastPid = 0;
  const emit = (json: string) => {
    write(`${separator}\n${json}`);
    separator = ',';
  };
  const slice = (id: number, name: string, start: number, end: number) =>
    emit(JSON.stringify({ ph: 'X', name, pid: pidOf(id), tid: pidOf(id), ts: start, dur: end - start }));

  // A counter cannot be absent in this format: it holds its last value. So slices say when it was being read.
  const open = (id: number, { name, unit }: Series): SpanSink => {
    const head = `{"ph":"C","name":${JSON.stringify(name)},"pid":${pidOf(id)},"args":{${JSON.stringify(unit)}:`;
    const extent = extents.get(id) ?? { start: Infinity, end: -Infinity, gapEnd: -Infinity };
    extents.set(id, extent);
    extent.hasWrites ||= name === WRITE_BYTES;
    let shown = Number.NaN;
    const span = (startSeconds: number, endSeconds: number, value: number) => {
      extent.start = Math.min(extent.start, microsOf(startSeconds));
      extent.end = Math.max(extent.end, microsOf(endSeconds));
      if (value === shown || Number.isNaN(value)) return;
      shown = value;
      emit(`${head}${value}},"ts":${microsOf(startSeconds)}}`);
    };
    const missed = (startSeconds: number, endSeconds: number) => {
      // Each series meets the same gap, and slices must not overlap.
      if (microsOf(startSeconds) < extent.gapEnd) return;
      extent.gapEnd = microsOf(endSeconds);
      slice(id, 'gap', microsOf(startSeconds), extent.gapEnd);
    };
    return { span, gap: span, missed };
  };
  const conclude = (id: number) => {
    const extent = extents.get(id);
    if (extent && extent.end >= extent.start) {
      slice(id, 'recorded', extent.start, extent.end);
      // Scripts find a counter by its name and its unit, so it is a slice that says what the writes count.
      const { label } = WRITES[writeKindOf(targets.get(id)?.method.io)];
      if (extent.hasWrites) slice(id, `${WRITE_BYTES}: ${label}`, extent.start, extent.end);
    }
    extents.delete(id);
    targets.delete(id);
  };
  // A child's name begins with its parent's, so that they sort together.
  const announce = (target: RecordedTarget) => {
    const parent = targets.get(target.parent);
    const name = `${parent ? `${labelOf(parent)} / ` : ''}${labelOf(target)}`;
    targets.set(target.id, target);
    lastPid = Math.max(lastPid, pidOf(target.id));
    emit(JSON.stringify({ ph: 'M', name: 'process_name', pid: pidOf(target.id), args: { name } }));
  };

  const tracker = new Tracker(header, open);
  write(`{"otherData":${JSON.stringify({ startedAt: header.startedAt, host: header.host })},"traceEvents":[`);
  return {
    add(entry) {
      tracker.add(entry);
      if (entry.type === 'ended') conclude(entry.id);
      if (entry.type === 'target') announce(entry);
    },
    finish() {
      tracker.finish();
      for (const id of extents.keys()) conclude(id);
      const table = processes?.();
      if (table) for (const event of processEvents(table, lastPid + 1)) emit(JSON.stringify(event));
      write('\n]}\n');
    },
  };
}
