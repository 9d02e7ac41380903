import { isIP } from 'node:net';
import { invalidArgument } from '../../common/errors.js';
import { parseNumber } from '../../resources/quantities.js';
import { LOG_LEVELS } from '../log.js';
import {
  choice,
  duration,
  integer,
  list,
  type OptionTable,
  type OptionValues,
  path,
  size,
  text,
  toggle,
} from './option.js';

function parseIp(given: string, name: string): string {
  const ip = given === 'localhost' ? '127.0.0.1' : given.replace(/^\[(.*)\]$/, '$1');
  if (isIP(ip)) return ip;
  throw invalidArgument(
    `${name}: "${given}" is not an IP address. Give one such as 127.0.0.1, or 0.0.0.0 for all.`,
  );
}

const parseIndices = (given: string, name: string) =>
  list('')
    .parse(given, name)
    .map((index) => parseNumber(index, name, { from: 0, to: 1023, whole: true }));

/** Those that a client needs in order to find the agent. */
export const LOCATION_OPTIONS = {
  workDir: {
    ...path(),
    description:
      'where containers and sandboxes are kept (default: /var/lib/isometer for root, else ~/.local/state/isometer)',
  },
  socket: {
    ...path(),
    description: 'the Unix socket that serves every route (default: agent.sock in the work directory)',
  },
} satisfies OptionTable;

// biome-ignore format: one option to a line
export const CORE_OPTIONS = {
  ...LOCATION_OPTIONS,
  ip: { value: 'address', parse: parseIp, default: '127.0.0.1', description: 'the address to listen on' },
  port: { ...integer(0, 65_535), default: '5051', description: 'the TCP port, or 0 for any free one' },
  allowedHosts: { ...list('names'), description: "DNS names by which clients reach it, besides localhost and this host's" },
  token: { ...text('token'), secret: true, description: 'a bearer token that allows control over TCP' },
  tokenFile: { ...path(), description: 'a file that holds the token' },
  basicAuth: { ...text('user:password'), secret: true, description: 'a basic credential that allows control over TCP' },
  basicAuthFile: { ...path(), description: 'a file that holds user:password' },
  authenticateReads: { ...toggle(), default: 'false', aliases: ['authenticateHttpReadonly'], description: 'require the credential for reading over TCP too' },
  tlsCert: { ...path(), description: 'a PEM certificate chain: serve TCP as HTTPS' },
  tlsKey: { ...path(), description: 'its PEM private key' },
  maxBodySize: { ...size(), default: '1MiB', description: 'the largest request body' },
  maxStreams: { ...integer(1, 100_000), default: '64', description: 'the most open streams that read, and the most that control' },
  maxConnections: { ...integer(1, 1_000_000), default: '4096', description: 'the most connections on TCP, and the most on the socket' },
  clientTimeout: { ...duration({ fromMs: 100 }), default: '30s', description: 'how long a client may take to send a request, or go without reading' },
  resources: { ...text('resources'), description: "what this host has, as in 'cpus:8;mem:16384' (default: detected)" },
  isolation: { ...list('names'), description: 'the isolators, as in cgroups/cpu,cgroups/mem (default: all)' },
  cgroupRoot: { ...text('path'), aliases: ['cgroupsRoot'], description: 'make cgroups beneath this one' },
  cgroup: { ...toggle(), default: 'true', description: 'make cgroups; --no-cgroup makes none' },
  cgroupsEnableCfs: { ...toggle(), default: 'false', description: 'hold a container with no cpus limit to its request' },
  cgroupsLimitSwap: { ...toggle(), default: 'false', description: 'keep a container with no mem limit from swapping beyond its request' },
  perfEvents: { ...text('events'), description: 'perf events to count in every container' },
  perfInterval: { ...duration(), default: '60s', description: 'from the start of one perf window to the next' },
  perfDuration: { ...duration(), default: '10s', description: 'the length of a perf window' },
  nvidiaGpuDevices: { value: 'indices', parse: parseIndices, description: 'the GPUs to hand out, as many as the gpus resource (default: all)' },
  gcDelay: { ...duration({ fromMs: 0, toMs: Number.MAX_SAFE_INTEGER }), default: '7d', description: 'the longest that a sandbox is kept after its container ends' },
  gcDiskHeadroom: { value: 'fraction', parse: (given: string, name: string) => parseNumber(given, name, { from: 0, to: 1 }), default: '0.1', description: 'the share of the disk to keep free by removing sandboxes sooner' },
  diskWatchInterval: { ...duration({ fromMs: 10 }), default: '1m', description: 'how often old sandboxes are looked for' },
  logLevel: { ...choice(LOG_LEVELS), default: 'info', description: 'the least that is logged' },
} satisfies OptionTable;

/** Durations are in milliseconds. Credentials are left out, so that no feature can show them. */
export type AgentConfig = Omit<OptionValues<typeof CORE_OPTIONS>, 'token' | 'basicAuth'> & {
  readonly workDir: string;
  readonly socket: string;
};
