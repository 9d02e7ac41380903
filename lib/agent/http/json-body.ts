import type { IncomingMessage } from 'node:http';
import * as z from 'zod/mini';
import { messageOf } from '../../common/errors.js';
import { type Exchange, HttpError } from './exchange.js';

const DEEPEST_NESTING = 32;
/** No call that only reads is larger. Anyone may send those, on thousands of connections at once. */
const MOST_BYTES_TO_READ = 16 * 1024;

function checkContentType({ headers }: IncomingMessage): void {
  const advice = 'Send Content-Type: application/json.';
  if (!headers['content-type']) throw new HttpError(400, `Content-Type is missing. ${advice}`);
  if (!/^application\/json\s*(;|$)/i.test(headers['content-type']))
    throw new HttpError(415, `This Content-Type is not supported. ${advice}`);
  if ((headers['content-encoding'] ?? 'identity') !== 'identity')
    throw new HttpError(415, 'Content-Encoding is not supported. Send the body as it is.');
}

function checkLength({ demand }: Exchange, length: number, mostBytes: number): void {
  if (length > mostBytes)
    throw new HttpError(413, `The body is too large: the limit is ${mostBytes} bytes (--max-body-size).`);
  try {
    if (length > MOST_BYTES_TO_READ) demand('control');
  } catch (error) {
    const { status, message, headers } = error as HttpError;
    const cause = `The body is too large for a call that only reads: the limit is ${MOST_BYTES_TO_READ} bytes.`;
    throw new HttpError(status, `${cause} ${message}`, headers);
  }
}

function readBody(exchange: Exchange, mostBytes: number): Promise<Buffer> {
  const { request, response } = exchange;
  checkLength(exchange, Number(request.headers['content-length'] ?? 0), mostBytes);
  if (request.headers.expect) response.writeContinue();
  return new Promise((resolve, reject) => {
    const chunks: Buffer[] = [];
    let length = 0;
    const take = (chunk: Buffer) => {
      length += chunk.length;
      try {
        checkLength(exchange, length, mostBytes);
        chunks.push(chunk);
      } catch (error) {
        chunks.length = 0;
        request.off('data', take);
        reject(error);
      }
    };
    request.on('data', take).once('end', () => resolve(Buffer.concat(chunks.splice(0))));
    request.once('error', () => reject(new HttpError(400, 'The body was cut short.')));
  });
}

/** Before parsing, so that a megabyte of brackets costs next to nothing. */
function checkNesting(text: string): void {
  let depth = 0;
  let inString = false;
  for (let index = 0; index < text.length; index++) {
    const character = text[index];
    if (character === '"') inString = !inString;
    else if (inString) index += character === '\\' ? 1 : 0;
    else if (character === '}' || character === ']') depth--;
    else if ((character === '{' || character === '[') && ++depth > DEEPEST_NESTING) {
      throw new HttpError(400, `The JSON is nested too deep: the limit is ${DEEPEST_NESTING} levels.`);
    }
  }
}

function parseJson(body: Buffer): unknown {
  let text: string;
  try {
    text = new TextDecoder('utf-8', { fatal: true }).decode(body);
  } catch {
    throw new HttpError(400, 'The body is not valid JSON: it is not UTF-8.');
  }
  checkNesting(text);
  try {
    // Clients that are generated from protobuf send null for every field that is unset.
    return JSON.parse(text, (_, value) =>
      Array.isArray(value) ? value.filter(() => true) : (value ?? undefined),
    );
  } catch (error) {
    // Some of V8's messages quote the text, which may hold an environment.
    const [safe = 'unexpected token'] =
      /^[^"]* at position \d+|^Unexpected end of JSON input/.exec(messageOf(error)) ?? [];
    throw new HttpError(400, `The body is not valid JSON: ${safe}.`);
  }
}

export async function readJson(exchange: Exchange, mostBytes: number): Promise<unknown> {
  checkContentType(exchange.request);
  return parseJson(await readBody(exchange, mostBytes));
}

function describe(issue: z.core.$ZodRawIssue): string {
  if (issue.input === undefined) return 'is required';
  if (issue.code === 'invalid_type') return `must be of type ${issue.expected}`;
  if (issue.code === 'invalid_value') return `must be ${issue.values.map(String).join(' or ')}`;
  if (issue.code === 'too_small') return `must be at least ${issue.minimum}`;
  return issue.code === 'too_big' ? `must be at most ${issue.maximum}` : 'is invalid';
}

/** Throws 400, naming the field beneath `name` and never quoting its value. */
export function checkShape<Shape>(schema: z.ZodMiniType<Shape>, value: unknown, name: string): Shape {
  const { data, error } = z.safeParse(schema, value, { error: describe });
  if (!error) return data;
  const [issue] = error.issues;
  throw new HttpError(400, `${[name, ...(issue?.path ?? [])].join('.')} ${issue?.message}.`);
}
