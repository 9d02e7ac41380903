import type { Key } from 'node:readline';
import { printable } from '../../common/text.js';
import { sortsOf } from './columns.js';
import type { TopEntry } from './entry.js';
import { matches, type Ordering, rowsAt, type TopListing, type TopPlace, type TopRow } from './rows.js';

interface Visit {
  readonly place: TopPlace;
  /** Once the user has moved, the cursor stays with its entry as the order changes. */
  chosen?: TopEntry;
  cursor: number;
  firstShown: number;
}

const visitTo = (place: TopPlace): Visit => ({ place, cursor: 0, firstShown: 0 });

const SORT_KEYS = new Map([
  ['c', 'cpu'],
  ['m', 'memory'],
  ['n', 'name'],
]);

/** Where the user is and what they have chosen. Keys change it, and it knows nothing of the terminal. */
export class View {
  readonly ordering: Ordering;
  mode: 'browsing' | 'filtering' | 'help' = 'browsing';
  showsCpus = true;
  rows: TopRow[] = [];
  readonly #machine: TopListing;
  readonly #trail: Visit[] = [];
  /** The path of the highest cgroup, if there is one. */
  readonly #topCgroup: string | undefined;
  #visit: Visit;
  #pageRows = 1;

  constructor(machine: TopListing, place: TopPlace, ordering: Ordering, topCgroup: string | undefined) {
    this.#machine = machine;
    this.#visit = visitTo(place);
    this.ordering = ordering;
    this.#topCgroup = topCgroup;
  }

  get place(): TopPlace {
    return this.#visit.place;
  }

  get warning(): string | undefined {
    return this.place.subject === 'processes' ? this.#machine.processes.warning : undefined;
  }

  get selected(): TopRow | undefined {
    return this.rows[this.#visit.cursor];
  }

  get position(): number {
    return this.#visit.cursor + 1;
  }

  refresh(): void {
    const visit = this.#visit;
    if (!sortsOf(this.place.subject).includes(this.ordering.sort)) this.ordering.sort = 'cpu';
    this.rows = rowsAt(this.place, this.ordering, this.#machine);
    const index = visit.chosen ? this.rows.findIndex(({ entry }) => entry === visit.chosen) : 0;
    visit.cursor = index >= 0 ? index : Math.max(Math.min(visit.cursor, this.rows.length - 1), 0);
  }

  /** The rows that fit in `height` lines, scrolled so as to show the cursor. */
  page(height: number): TopRow[] {
    const visit = this.#visit;
    this.#pageRows = Math.max(height, 1);
    const least = Math.max(visit.cursor - height + 1, 0);
    visit.firstShown = Math.max(Math.min(visit.firstShown, visit.cursor, this.rows.length - height), least);
    return this.rows.slice(visit.firstShown, visit.firstShown + height);
  }

  /** False if the user has asked to quit. */
  press({ name = '', sequence = '', ctrl, meta }: Key): boolean {
    const isText = sequence !== '' && !ctrl && !meta && printable(sequence) === sequence;
    const key = isText ? sequence : ctrl ? `ctrl-${name}` : name;
    if (this.mode === 'help') this.mode = 'browsing';
    else if (this.mode === 'filtering') this.#editFilter(key, isText);
    else if (key === 'q') return false;
    else if (!this.#move(key)) this.#act(key);
    return true;
  }

  #editFilter(key: string, isText: boolean): void {
    const { place } = this;
    const before = place.filter;
    if (isText) place.filter += key;
    else if (key === 'backspace') place.filter = [...place.filter].slice(0, -1).join('');
    else if (key === 'escape' || key === 'ctrl-u') place.filter = '';
    else this.#move(key);
    if (['escape', 'return', 'enter'].includes(key)) this.mode = 'browsing';
    if (place.filter === before) return;
    this.refresh();
    // Past the ancestors that are shown only to lead there.
    if (place.filter !== '') this.#select(this.rows.findIndex(({ entry }) => matches(entry, place.filter)));
  }

  #move(key: string): boolean {
    const all = this.rows.length;
    const steps: Record<string, number> = {
      up: -1,
      k: -1,
      down: 1,
      j: 1,
      pageup: -this.#pageRows,
      pagedown: this.#pageRows,
      home: -all,
      g: -all,
      end: all,
      G: all,
    };
    const step = steps[key];
    if (step === undefined) return false;
    this.#select(this.#visit.cursor + step);
    return true;
  }

  #select(index: number): void {
    const visit = this.#visit;
    visit.cursor = Math.max(Math.min(index, this.rows.length - 1), 0);
    visit.chosen = visit.cursor === 0 ? undefined : this.selected?.entry;
  }

  #act(key: string): void {
    const { ordering, place } = this;
    const sorts = sortsOf(place.subject);
    const sortBeside = (step: number) => sorts.at((sorts.indexOf(ordering.sort) + step) % sorts.length);
    const sort = key === '>' ? sortBeside(1) : key === '<' ? sortBeside(-1) : SORT_KEYS.get(key);
    if (sort) Object.assign(ordering, { sort, isReversed: false });
    else if (key === 'r') ordering.isReversed = !ordering.isReversed;
    else if (key === 't') ordering.isFlat = !ordering.isFlat;
    else if (key === 'H') ordering.showsThreads = !ordering.showsThreads;
    else if (key === 'a') ordering.showsArguments = !ordering.showsArguments;
    else if (key === '1') this.showsCpus = !this.showsCpus;
    else if (key === '/') this.mode = 'filtering';
    else if (key === '?' || key === 'h') this.mode = 'help';
    else if (key === 'tab') this.#switchSubject();
    else if (['return', 'enter', 'right', 'p'].includes(key)) this.#open(key === 'p');
    else if (key === 'escape' && place.filter !== '') place.filter = '';
    else if (['escape', 'left', 'backspace'].includes(key)) this.#visit = this.#trail.pop() ?? this.#visit;
    this.refresh();
  }

  #switchSubject(): void {
    const cgroup = this.#topCgroup;
    if (cgroup === undefined) return;
    const subject = this.place.subject === 'cgroups' ? 'processes' : 'cgroups';
    this.#trail.length = 0;
    this.#visit = visitTo({
      subject,
      cgroup: subject === 'processes' && cgroup === '/' ? undefined : cgroup,
      filter: '',
    });
  }

  /** A cgroup that is already at the top, or has none beneath it, opens as its processes. */
  #open(wantsProcesses: boolean): void {
    const selected = this.selected?.entry;
    const entry = selected?.kind === 'thread' || selected?.kind === 'exited' ? selected.parent : selected;
    if (!entry || entry === this.place.process || (wantsProcesses && entry.path === undefined)) return;
    const opensCgroups =
      !wantsProcesses &&
      entry.path !== this.place.cgroup &&
      this.#machine.cgroups.entries.some(({ parent }) => parent === entry);
    this.#trail.push(this.#visit);
    this.#visit = visitTo({
      subject: opensCgroups ? 'cgroups' : 'processes',
      cgroup: entry.path,
      process: entry.path === undefined ? entry : undefined,
      filter: '',
    });
  }
}
