// The variables of OpenTelemetry's specification, "OTLP Exporter Configuration". No error quotes a header or a URL.

import { readFileSync } from 'node:fs';
import { validateHeaderName, validateHeaderValue } from 'node:http';
import { hostname } from 'node:os';
import { codeOf, invalidArgument } from '../../common/errors.js';
import { LONGEST_TIMER_MS } from '../../common/time.js';
import { parseNumber } from '../../resources/quantities.js';
import type { Logger } from '../log.js';

export interface OtlpSettings {
  readonly url: URL;
  readonly headers: Readonly<Record<string, string>>;
  readonly intervalMs: number;
  readonly timeoutMs: number;
  readonly gzip: boolean;
  readonly tls: { readonly ca?: Buffer; readonly cert?: Buffer; readonly key?: Buffer };
  readonly resource: Readonly<Record<string, string>>;
}

interface Given {
  readonly name: string;
  readonly value: string;
}

function parseUrl({ name, value }: Given, isBase: boolean): URL {
  const url = URL.canParse(value) ? new URL(value) : undefined;
  if (!url || !['http:', 'https:'].includes(url.protocol))
    throw invalidArgument(`${name} must be an http or https URL, as in http://localhost:4318.`);
  if (isBase && !url.pathname.endsWith('/v1/metrics'))
    url.pathname = `${url.pathname.replace(/\/$/, '')}/v1/metrics`;
  return url;
}

/** `key=value,key=value`, with `%` escapes. */
function parsePairs(
  given: Given | undefined,
  check?: (key: string, value: string) => void,
): Record<string, string> {
  const pairs = given?.value.split(',').filter((pair) => pair.trim()) ?? [];
  const entries = pairs.map((pair, index) => {
    try {
      const [key, value] = (/^([^=]+)=(.*)$/s.exec(pair) as string[])
        .slice(1)
        .map((part) => decodeURIComponent(part.trim()));
      check?.(key as string, value as string);
      return [key, value];
    } catch {
      throw invalidArgument(
        `${given?.name}: entry ${index + 1} is not a valid key=value. Write a comma as %2C, and % as %25.`,
      );
    }
  });
  return Object.fromEntries(entries);
}

function checkHeader(name: string, value: string): void {
  validateHeaderName(name);
  validateHeaderValue(name, value);
}

const parseMilliseconds = (given: Given | undefined, least: number) =>
  given && parseNumber(given.value, given.name, { from: least, to: LONGEST_TIMER_MS, whole: true });

function readPem(given: Given | undefined): Buffer | undefined {
  try {
    return given && readFileSync(given.value);
  } catch (error) {
    throw invalidArgument(
      `${given?.name}: cannot read that file: ${codeOf(error)}. Give the path of a PEM file.`,
    );
  }
}

/** Gives nothing unless an endpoint was given, since there is no default. The agent's own options come first. */
export function readOtlpSettings(
  { otlpEndpoint, otlpInterval }: { otlpEndpoint?: string | undefined; otlpInterval?: number | undefined },
  env: NodeJS.ProcessEnv,
  log: Logger,
): OtlpSettings | undefined {
  const variable = (name: string): Given | undefined => {
    const value = env[name]?.trim();
    return value ? { name, value } : undefined;
  };
  const setting = (name: string) =>
    variable(`OTEL_EXPORTER_OTLP_METRICS_${name}`) ?? variable(`OTEL_EXPORTER_OTLP_${name}`);
  const exporters = variable('OTEL_METRICS_EXPORTER')?.value ?? 'otlp';
  const isDisabled =
    variable('OTEL_SDK_DISABLED')?.value.toLowerCase() === 'true' || !/\botlp\b/i.test(exporters);
  const fromEnv = isDisabled ? undefined : setting('ENDPOINT');
  const endpoint = otlpEndpoint ? { name: '--otlp-endpoint', value: otlpEndpoint } : fromEnv;
  if (!endpoint) return undefined;

  const protocol = otlpEndpoint ? undefined : setting('PROTOCOL');
  if (protocol && !['http/json', 'http/protobuf'].includes(protocol.value.toLowerCase())) {
    throw invalidArgument(
      `${protocol.name} is "${protocol.value}", and the agent speaks OTLP only over HTTP. Give --otlp-endpoint with the receiver's HTTP port, usually 4318, or set OTEL_METRICS_EXPORTER=none.`,
    );
  }
  if (protocol?.value.toLowerCase() === 'http/protobuf')
    log.info('OTLP is sent as JSON, to the same endpoint');
  if ((setting('TEMPORALITY_PREFERENCE')?.value.toLowerCase() ?? 'cumulative') !== 'cumulative')
    log.warn('OTLP totals are always cumulative');
  const compression = setting('COMPRESSION');
  if (compression && !['gzip', 'none'].includes(compression.value.toLowerCase()))
    throw invalidArgument(`${compression.name}: "${compression.value}" is neither gzip nor none.`);
  const serviceName = variable('OTEL_SERVICE_NAME')?.value;
  return {
    url: parseUrl(endpoint, !endpoint.name.includes('METRICS')),
    headers: parsePairs(setting('HEADERS'), checkHeader),
    intervalMs: otlpInterval ?? parseMilliseconds(variable('OTEL_METRIC_EXPORT_INTERVAL'), 100) ?? 60_000,
    // 0 is no limit.
    timeoutMs: (parseMilliseconds(setting('TIMEOUT'), 0) ?? 10_000) || LONGEST_TIMER_MS,
    gzip: compression?.value.toLowerCase() === 'gzip',
    tls: {
      ca: readPem(setting('CERTIFICATE')),
      cert: readPem(setting('CLIENT_CERTIFICATE')),
      key: readPem(setting('CLIENT_KEY')),
    },
    resource: {
      'service.name': 'isometer',
      'service.instance.id': hostname(),
      'host.name': hostname(),
      ...parsePairs(variable('OTEL_RESOURCE_ATTRIBUTES')),
      ...(serviceName && { 'service.name': serviceName }),
    },
  };
}
