import { withDeadline } from '../../common/deadline.js';
import { messageOf } from '../../common/errors.js';
import { LONGEST_TIMER_MS } from '../../common/time.js';
import { allColumnsOf, type Entry, type Header, type Mark } from '../entries.js';
import { endOf } from '../kinds.js';
import type { RecordingWriter } from '../writer.js';
import type { Condition } from './condition.js';
import { type SavedBounds, SavedFiles } from './saved-files.js';

/** A process's use is written up to about this long after the fact. */
const PROCESS_LAG_SECONDS = 1;
/** How long a file waits for readings or stacks that do not come, as when its last cgroup has gone. */
const LATEST_SECONDS = 5;
/** How long `close` waits for a disk that takes nothing. */
const PATIENCE_MS = 10_000;
/** Marks that are this near share a file, however short the time after is. */
const SHARED_SECONDS = 1;
/** Behind a disk that is stuck, further marks share the last of this many files. */
const MOST_WAITING = 8;

export interface TriggerListener {
  /** Only for the first mark of each file. */
  fired(mark: Mark): void;
  saved(path: string, deleted: readonly string[]): void;
  warn(message: string): void;
}

/** A file that is yet to be saved. */
interface Incident {
  readonly firedSeconds: number;
  untilSeconds: number;
  isDue: boolean;
  timer?: NodeJS.Timeout;
}

/**
 * Stands before a writer that keeps the recent past. When a condition fires, it has the writer forget nothing more
 * until the time after has been written too, and then saves a copy of the writer's file.
 */
export class Trigger {
  readonly #writer: RecordingWriter;
  readonly #header: Header;
  readonly #conditions: readonly Condition[];
  readonly #afterSeconds: number;
  readonly #intervalSeconds: number;
  readonly #files: SavedFiles;
  readonly #listener: TriggerListener;
  readonly #incidents: Incident[] = [];
  #saving: Promise<void> | undefined;
  #stacksSeconds: number;
  #hasCheckedObstacles = false;

  constructor(
    writer: RecordingWriter,
    header: Header,
    conditions: readonly Condition[],
    settings: SavedBounds & { readonly afterSeconds: number },
    listener: TriggerListener,
  ) {
    this.#writer = writer;
    this.#header = header;
    this.#conditions = conditions;
    this.#afterSeconds = settings.afterSeconds;
    this.#intervalSeconds = Math.max(...allColumnsOf(header).map(({ intervalSeconds }) => intervalSeconds));
    this.#files = new SavedFiles(settings);
    this.#listener = listener;
    this.#stacksSeconds = header.profile ? -Infinity : Infinity;
  }

  /** Use it in place of the writer's own. */
  write(entries: readonly Entry[], nowSeconds: number): void {
    const marks = entries
      .flatMap((entry) => this.#conditions.flatMap((condition) => condition.check(entry)))
      .sort((a, b) => endOf(a) - endOf(b));
    for (const mark of marks) this.#fire(mark, nowSeconds);
    const notes = marks.map((mark) => ({ type: 'mark', timeSeconds: nowSeconds, ...mark }) as const);
    this.#writer.write([...entries, ...notes], nowSeconds);
    for (const entry of entries) if (entry.type === 'stacks') this.#stacksSeconds = entry.toSeconds;
    const lagSeconds = this.#header.processTable ? PROCESS_LAG_SECONDS : 0;
    const wholeSeconds = Math.min(nowSeconds - lagSeconds, this.#stacksSeconds);
    for (const incident of this.#incidents) incident.isDue ||= incident.untilSeconds <= wholeSeconds;
    this.#saveNext();
    if (nowSeconds > 1 + 2 * this.#intervalSeconds) this.#checkObstacles();
  }

  /** Resolves when no file is being saved. */
  async flushed(): Promise<void> {
    while (this.#saving) await this.#saving;
  }

  /** Call it once the writer has finished or failed. It saves what has fired, with as much after it as there is. It never rejects. */
  async close(): Promise<void> {
    this.#checkObstacles();
    // Their files would be the same.
    for (const { timer } of this.#incidents.splice(1)) clearTimeout(timer);
    for (const incident of this.#incidents) incident.isDue = true;
    this.#saveNext();
    while (this.#saving) {
      const { copiedBytes } = this.#files;
      const isLate = await withDeadline(this.#saving, PATIENCE_MS, 'saving').catch(() => true);
      if (isLate && this.#files.copiedBytes === copiedBytes)
        return this.#listener.warn("gave up saving a trigger's file, because the disk is not keeping up");
    }
  }

  /** A mark shares the file of one that came shortly before it. */
  #fire(mark: Mark, nowSeconds: number): void {
    const firedSeconds = endOf(mark);
    let incident = this.#incidents.at(-1);
    const isApart =
      incident && firedSeconds > incident.firedSeconds + Math.max(this.#afterSeconds, SHARED_SECONDS);
    if (!incident || (isApart && this.#incidents.length < MOST_WAITING)) {
      incident = { firedSeconds, untilSeconds: firedSeconds, isDue: false };
      this.#incidents.push(incident);
      this.#holdWriter();
      this.#listener.fired(mark);
    }
    this.#extend(incident, firedSeconds + this.#afterSeconds, nowSeconds);
  }

  #extend(incident: Incident, untilSeconds: number, nowSeconds: number): void {
    incident.untilSeconds = Math.max(incident.untilSeconds, untilSeconds);
    incident.isDue = false;
    const leftSeconds = incident.untilSeconds + this.#intervalSeconds + LATEST_SECONDS - nowSeconds;
    const giveUpWaiting = () => {
      incident.isDue = true;
      this.#saveNext();
    };
    clearTimeout(incident.timer);
    incident.timer = setTimeout(giveUpWaiting, Math.min(leftSeconds * 1000, LONGEST_TIMER_MS)).unref();
  }

  #holdWriter(): void {
    this.#writer.keepBefore(this.#incidents[0]?.firedSeconds ?? Infinity);
  }

  #saveNext(): void {
    if (this.#saving || !this.#incidents[0]?.isDue) return;
    this.#saving = this.#save(this.#incidents.shift() as Incident).finally(() => {
      this.#saving = undefined;
      this.#saveNext();
    });
    this.#holdWriter();
  }

  async #save({ firedSeconds, timer }: Incident): Promise<void> {
    clearTimeout(timer);
    try {
      const firedAt = new Date(Date.parse(this.#header.startedAt) + firedSeconds * 1000);
      const snapshot = await this.#writer.snapshot();
      const { path, deleted } = await this.#files
        .save(snapshot, firedAt)
        .finally(() => snapshot.source.close());
      this.#listener.saved(path, deleted);
    } catch (error) {
      this.#listener.warn(`a trigger's file was not saved: ${messageOf(error)}`);
    }
  }

  #checkObstacles(): void {
    if (this.#hasCheckedObstacles) return;
    this.#hasCheckedObstacles = true;
    for (const { obstacle } of this.#conditions) if (obstacle) this.#listener.warn(obstacle);
  }
}
