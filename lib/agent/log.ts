import { escapeForTerminal } from '../common/text.js';

export const LOG_LEVELS = ['debug', 'info', 'warn', 'error'] as const;
export type LogLevel = (typeof LOG_LEVELS)[number];

/** Keep `message` constant and put what varies in `fields`. Never log an environment or a credential. */
export type Logger = Record<LogLevel, (message: string, fields?: Record<string, unknown>) => void>;

/** Writes a line of JSON for each entry at `least` or above. */
export function createLogger(least: LogLevel, write: (line: string) => void): Logger {
  const at =
    (level: LogLevel): Logger[LogLevel] =>
    (message, fields) => {
      if (LOG_LEVELS.indexOf(level) < LOG_LEVELS.indexOf(least)) return;
      write(
        `${escapeForTerminal(JSON.stringify({ time: new Date().toISOString(), level, message, ...fields }))}\n`,
      );
    };
  return { debug: at('debug'), info: at('info'), warn: at('warn'), error: at('error') };
}
