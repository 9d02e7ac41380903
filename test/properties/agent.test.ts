// What an agent is given: Mesos's resources, its configuration, and the headers and bodies of calls.
import { Readable } from 'node:stream';
import fc from 'fast-check';
import { expect } from 'vitest';
import { CORE_OPTIONS } from '../../lib/agent/config/core-options.js';
import { resolveSettings } from '../../lib/agent/config/settings.js';
import { hostNameOf } from '../../lib/agent/http/browser-guard.js';
import { Credentials } from '../../lib/agent/http/credentials.js';
import { HttpError } from '../../lib/agent/http/exchange.js';
import { readJson } from '../../lib/agent/http/json-body.js';
import { splitTarget } from '../../lib/agent/http/router.js';
import { parseLaunch } from '../../lib/agent/mesos/launch-request.js';
import { readOtlpSettings } from '../../lib/agent/telemetry/otlp-settings.js';
import { isId } from '../../lib/containers/ids.js';
import { toResourceJson } from '../../lib/resources/json-form.js';
import { Resources } from '../../lib/resources/resources.js';
import {
  accepted,
  anyText,
  checkProperties,
  nearly,
  nearlyData,
  numbersIn,
  scratchTree,
  textOf,
  unlessRefused,
} from './support.js';

const { write } = scratchTree();
const word = textOf('abc12_', { minLength: 1 });
const isAmount = (number: number) => number >= 0 && number <= Number.MAX_SAFE_INTEGER;

const resources = fc
  .record({
    millicpus: fc.integer({ min: 1, max: 1e6 }),
    mem: fc.integer({ min: 1, max: 1e6 }),
    role: word,
    first: fc.nat(60_000),
    more: fc.nat(999),
    zones: fc.uniqueArray(word, { minLength: 1 }),
  })
  .map(({ millicpus, mem, role, first, more, zones }) => ({
    text: `cpus:${millicpus / 1000}; mem(${role}):${mem};ports:[${first}-${first + more}];zones:{${zones}}`,
    list: [
      { name: 'cpus', scalar: millicpus / 1000 },
      { name: 'mem', scalar: mem, reservation: { type: 'static', role } },
      { name: 'ports', ranges: [[first, first + more]] },
      { name: 'zones', set: zones.toSorted() },
    ],
  }));
const VOLUME = {
  name: 'disk',
  scalar: 64,
  reservation: { type: 'dynamic', role: 'db', principal: 'p', labels: [{ key: 'k', value: 'v' }] },
  volume: { id: 'v', containerPath: 'data' },
};
const form = fc.constantFrom('role', 'reservations');
const resourcesJson = fc
  .tuple(resources, form)
  .map(([{ list }, form]) => toResourceJson([...list, VOLUME], { form }));

const CONFIG =
  'port: 80\nip: ::1\ngc_delay: 2d\nmax_body_size: 1MiB\nnvidia_gpu_devices: [0, 1]\ncgroup: false\n';
const settingsIn = (text: string) =>
  resolveSettings(CORE_OPTIONS, { flags: { config: write('agent.yaml', text) }, env: {} });

/** The agent answers 400 to either kind of error. */
async function unlessBadRequest(parse) {
  try {
    return await unlessRefused(parse);
  } catch (error) {
    if (!(error instanceof HttpError) || error.status !== 400) throw error;
  }
}

function bodyOf(text: string) {
  const request = Object.assign(Readable.from([Buffer.from(text)]), {
    headers: { 'content-type': 'application/json' },
  });
  return readJson({ request }, 2 ** 20);
}

const launch = fc
  .record({ id: word, args: fc.array(anyText), cpus: fc.integer({ min: 1, max: 64 }) })
  .map((given) => ({
    ...given,
    call: {
      container_id: { value: given.id, parent: { value: 'root' } },
      command: {
        shell: false,
        value: '/bin/echo',
        arguments: ['echo', ...given.args],
        environment: { variables: [{ name: 'A', value: 'b' }] },
      },
      resources: [{ name: 'cpus', type: 'SCALAR', scalar: { value: given.cpus } }],
      limits: { mem: { value: 64 } },
      container: { type: 'MESOS', linux_info: { share_cgroups: false } },
    },
  }));

const otlpAttributes = (text: string) =>
  readOtlpSettings({ otlpEndpoint: 'http://collector.invalid' }, { OTEL_RESOURCE_ATTRIBUTES: text }).resource;

checkProperties({
  'a URL gives back its path and its query': fc.property(
    fc.array(fc.oneof(word, textOf('?#%&=+ ü😀', { minLength: 1 })), { minLength: 1 }),
    fc.array(
      fc.tuple(
        word,
        anyText.map((text) => text.toWellFormed()),
      ),
    ),
    fc.constantFrom('', '/'),
    (segments, pairs, end) => {
      const search = pairs.map((pair) => pair.map(encodeURIComponent).join('=')).join('&');
      const { path, query } = splitTarget(`/${segments.map(encodeURIComponent).join('/')}${end}?${search}`);
      expect([path, [...query]]).toEqual([`/${segments.join('/')}`, pairs]);
    },
  ),

  'any other URL is split, or gets 400': fc.property(nearly(fc.constant('/a%20b/c?id=%C3%BC')), (target) => {
    let outcome: unknown;
    try {
      outcome = typeof splitTarget(target).path;
    } catch (error) {
      outcome = error instanceof HttpError && error.status;
    }
    accepted('splitTarget', outcome === 'string');
    expect(['string', 400]).toContain(outcome);
  }),

  "OpenTelemetry's pairs are read back, and damaged ones are refused or are text": fc.property(
    fc.dictionary(
      word.map((key) => `x${key}`),
      anyText,
    ),
    nearly(fc.constant('a=b%2C,c=d')),
    (pairs, other) => {
      const text = Object.entries(pairs)
        .map((pair) => pair.map(encodeURIComponent).join('='))
        .join(', ');
      expect(otlpAttributes(text)).toMatchObject({ ...pairs });
      const values = Object.values(unlessRefused(() => otlpAttributes(other)) ?? {});
      expect(values.filter((value) => typeof value !== 'string')).toEqual([]);
    },
  ),

  'a Host header gives its name, without port or brackets': fc.property(
    fc.oneof(fc.domain(), fc.ipV4()),
    fc.nat(65_535),
    (name, port) => {
      expect(hostNameOf(`${name.toUpperCase()}:${port}`)).toBe(name);
      expect(hostNameOf(`[::1]:${port}`)).toBe('::1');
    },
  ),

  'a bearer token is accepted only as it was set': fc.property(
    nearly(fc.constant('Bearer s3cret')),
    (header) => {
      const verify = () => new Credentials({ token: 's3cret' }).verify(header);
      if (accepted('the token', /^[Bb][Ee][Aa][Rr][Ee][Rr] +s3cret$/.test(header))) verify();
      else expect(verify).toThrow(HttpError);
    },
  ),

  'resources are the same in the text form and in both JSON forms': fc.property(
    resources,
    form,
    ({ text, list }, form) => {
      const json = JSON.stringify(toResourceJson(list, { form }));
      for (const written of [text, json])
        expect([...Resources.from(written)].sort((a, b) => a.name.localeCompare(b.name))).toEqual(list);
    },
  ),

  'damaged resources are refused, or are amounts that survive being written out': fc.property(
    fc.oneof(
      nearly(resources.map(({ text }) => text)),
      nearlyData(resourcesJson).map((data) => JSON.stringify(data)),
    ),
    (text) => {
      const found = unlessRefused(() => Resources.from(text));
      if (!found) return;
      expect(numbersIn([...found]).filter((number) => !isAmount(number))).toEqual([]);
      expect(Resources.fromJson(toResourceJson(found)).equals(found)).toBe(true);
    },
  ),

  'a setting is the same from a flag, a variable and a file': fc.asyncProperty(
    fc.nat(65_535),
    textOf('01e.#:"x', { minLength: 1 }),
    async (port, token) => {
      const expected = { port, token };
      expect(
        await resolveSettings(CORE_OPTIONS, { flags: { port: `${port}`, token }, env: {} }),
      ).toMatchObject(expected);
      expect(
        await resolveSettings(CORE_OPTIONS, {
          flags: {},
          env: { ISOMETER_PORT: `${port}`, ISOMETER_TOKEN: token },
        }),
      ).toMatchObject(expected);
      expect(await settingsIn(JSON.stringify(expected))).toMatchObject(expected);
    },
  ),

  'a damaged configuration is refused, or has amounts': fc.asyncProperty(
    nearly(fc.constant(CONFIG)),
    async (text) => {
      expect(
        numbersIn(await unlessRefused(() => settingsIn(text))).filter((number) => !isAmount(number)),
      ).toEqual([]);
    },
  ),

  'a launch keeps its id, its words and its resources': fc.asyncProperty(
    launch,
    async ({ id, args, cpus, call }) => {
      expect(parseLaunch(await bodyOf(JSON.stringify(call)))).toMatchObject({
        id: `root.${id}`,
        config: {
          command: ['/bin/echo', ...args],
          env: { A: 'b' },
          requests: { cpus },
          limits: { memory: 64 * 2 ** 20 },
        },
      });
    },
  ),

  'a damaged launch is a bad request, or has a valid id and a command of text': fc.asyncProperty(
    fc.oneof(
      nearly(launch.map(({ call }) => JSON.stringify(call))),
      nearlyData(launch.map(({ call }) => call)).map((data) => JSON.stringify(data)),
    ),
    async (text) => {
      const found = await unlessBadRequest(async () => parseLaunch(await bodyOf(text)));
      if (!found) return;
      expect(isId(found.id)).toBe(true);
      expect(found.config.command.filter((each) => typeof each !== 'string')).toEqual([]);
      expect(numbersIn(found.config).filter((number) => !(number >= 0))).toEqual([]);
    },
  ),
});
