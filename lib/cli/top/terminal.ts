import { emitKeypressEvents, type Interface, type Key } from 'node:readline';
import { unlessIgnored } from '../signals.js';
import type { Line, ScreenSize } from './fit.js';

/** The alternate screen, with no cursor and no wrapping, and the way back. */
const ENTER = '\x1b[?1049h\x1b[?25l\x1b[?7l';
const LEAVE = '\x1b[?7h\x1b[?25h\x1b[?1049l';

const PLAIN_STYLES = { title: '1', heading: '1;4', selected: '7', faint: '2' };
const COLOURED_STYLES = { ...PLAIN_STYLES, title: '1;36', heading: '30;46' };

const FATAL_SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGQUIT'] as const;
/** Node's half a second would make Esc feel stuck. */
const ESCAPE_TIMEOUT_MS = 50;

export interface TerminalEvents {
  key(key: Key): void;
  redraw(): void;
  quit(): void;
}

/** Takes over the terminal, and gives it back however the process stops or ends. */
export class Terminal {
  readonly #events: TerminalEvents;
  readonly #styles = process.env.NO_COLOR ? PLAIN_STYLES : COLOURED_STYLES;
  readonly #mayStop = unlessIgnored(['SIGTSTP']).length > 0;
  #shown: string[] = [];
  #isEntered = false;

  constructor(events: TerminalEvents) {
    this.#events = events;
    const { stdin, stdout } = process;
    process.prependListener('exit', this.close).on('SIGCONT', this.#resume);
    if (this.#mayStop) process.on('SIGTSTP', this.#onStop);
    for (const signal of unlessIgnored(FATAL_SIGNALS)) {
      process.once(signal, () => {
        this.close();
        process.kill(process.pid, signal);
      });
    }
    // A terminal that has hung up fails every call.
    stdout.on('resize', this.#repaint).on('error', events.quit);
    emitKeypressEvents(stdin, { escapeCodeTimeout: ESCAPE_TIMEOUT_MS } as unknown as Interface);
    stdin
      .on('keypress', (_, key: Key) => this.#press(key))
      .on('end', events.quit)
      .on('error', events.quit);
    this.#enter();
  }

  get size(): ScreenSize {
    return { width: process.stdout.columns || 80, height: process.stdout.rows || 24 };
  }

  /** Writes only the lines that have changed. */
  draw(lines: readonly Line[]): void {
    if (!this.#isEntered) return;
    const styled = lines.map(({ text, style }) =>
      style ? `\x1b[${this.#styles[style]}m${text}\x1b[m` : text.trimEnd(),
    );
    const changes = styled
      .map((line, row) => (line === this.#shown[row] ? '' : `\x1b[${row + 1};1H\x1b[K${line}`))
      .join('');
    this.#shown = styled;
    if (changes) process.stdout.write(changes);
  }

  readonly close = (): void => {
    process.off('SIGTSTP', this.#onStop).off('SIGCONT', this.#resume);
    this.#leave();
    process.stdin.pause();
  };

  #enter(): void {
    // Node skips a change to the mode that it believes is set, and a shell may have reset it.
    process.stdin.setRawMode(false);
    process.stdin.setRawMode(true);
    if (!this.#isEntered) process.stdout.write(ENTER);
    this.#isEntered = true;
  }

  #leave(): void {
    if (!this.#isEntered) return;
    this.#isEntered = false;
    process.stdout.write(LEAVE);
    process.stdin.setRawMode(false);
  }

  /** In raw mode the terminal sends these as keys, and not as signals. */
  #press(key: Key): void {
    if (key.sequence === '\x03' || key.sequence === '\x1c') this.#events.quit();
    else if (key.sequence === '\x1a') this.#stop(0);
    else if (key.sequence === '\x0c') this.#repaint();
    else this.#events.key(key);
  }

  /** A pid of 0 is the whole job, as for Ctrl-Z. It returns once the job goes on. */
  #stop(pid: number): void {
    if (!this.#mayStop) return;
    this.#leave();
    process.off('SIGTSTP', this.#onStop);
    process.kill(pid, 'SIGTSTP');
    process.on('SIGTSTP', this.#onStop);
    this.#resume();
  }

  readonly #onStop = () => this.#stop(process.pid);

  readonly #resume = (): void => {
    this.#enter();
    // A stopped job is not told when the window changes.
    process.kill(process.pid, 'SIGWINCH');
    this.#repaint();
  };

  readonly #repaint = (): void => {
    this.#shown = [];
    this.#events.redraw();
  };
}
