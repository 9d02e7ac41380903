import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import {
  createServer,
  type IncomingMessage,
  type Server,
  type ServerOptions,
  type ServerResponse,
} from 'node:http';
import type { AddressInfo, Socket } from 'node:net';
import { hostname } from 'node:os';
import { withDeadline } from '../../common/deadline.js';
import { asIsometerError, codeOf, invalidArgument, messageOf } from '../../common/errors.js';
import { ignore } from '../../common/promises.js';
import type { AgentConfig } from '../config/core-options.js';
import type { AgentAddress } from '../feature.js';
import type { Logger } from '../log.js';
import { checkHost, hostNameOf } from './browser-guard.js';
import type { Credentials } from './credentials.js';
import { HttpError } from './exchange.js';
import type { Gate, Router } from './router.js';
import { listenPrivately } from './unix-socket.js';

/** Longer than a usual scrape interval, so that a scraper keeps its connection. */
const KEEP_ALIVE_MS = 65_000;
const CLOSING_MS = 500;
/** Connections above the limit that are told so. Any more are closed at once. */
const SPARE_CONNECTIONS = 32;
/** Each holds its reply in memory until the client reads those before it. */
const MOST_PIPELINED = 8;

const OPEN_GATE: Gate = { admit: ignore, demand: ignore };

function tcpGate(config: AgentConfig, credentials: Credentials): Gate {
  const names = ['localhost', hostname(), ...(config.allowedHosts ?? [])].map(hostNameOf);
  return {
    admit: (request) => checkHost(request, names),
    demand(request, access) {
      if (access === 'read' && !config.authenticateReads) return;
      if (credentials.areSet) return credentials.verify(request.headers.authorization);
      throw new HttpError(
        403,
        "TCP is read-only. Use the agent's Unix socket, or give the agent a credential with --token-file.",
      );
    },
  };
}

async function createTcpServer(
  { tlsCert, tlsKey, clientTimeout }: AgentConfig,
  options: ServerOptions,
): Promise<Server> {
  if (!tlsCert && !tlsKey) return createServer(options);
  if (!tlsCert || !tlsKey) throw invalidArgument('TLS needs both --tls-cert and --tls-key.');
  const https = await import('node:https');
  try {
    return https.createServer({
      ...options,
      cert: readFileSync(tlsCert),
      key: readFileSync(tlsKey),
      handshakeTimeout: clientTimeout,
    });
  } catch (error) {
    throw invalidArgument(
      `cannot use ${tlsCert} and ${tlsKey} for TLS (${messageOf(error)}). Give a PEM certificate and its unencrypted key.`,
    );
  }
}

/** The agent's TCP port and Unix socket. Each has its own connections, so that neither can starve the other. */
export class Listeners {
  readonly #config: AgentConfig;
  readonly #router: Router;
  readonly #log: Logger;
  readonly #servers: Server[] = [];

  constructor(config: AgentConfig, router: Router, log: Logger) {
    this.#config = config;
    this.#router = router;
    this.#log = log;
  }

  async open(credentials: Credentials): Promise<AgentAddress> {
    const { ip, port, socket, tlsCert, clientTimeout } = this.#config;
    const options = {
      headersTimeout: Math.ceil(clientTimeout),
      requestTimeout: Math.ceil(clientTimeout),
      connectionsCheckingInterval: Math.ceil(clientTimeout / 4),
      keepAliveTimeout: KEEP_ALIVE_MS,
    };
    const tcp = this.#attach(
      await createTcpServer(this.#config, options),
      tcpGate(this.#config, credentials),
    );
    await listenPrivately(this.#attach(createServer(options), OPEN_GATE), socket).catch((error) => {
      throw asIsometerError(error, 'INVALID_ARGUMENT', `--socket: cannot listen on ${socket}`);
    });
    await once(tcp.listen(port, ip), 'listening').catch((error) => {
      const cause = codeOf(error) === 'EADDRINUSE' ? 'it is in use' : messageOf(error);
      throw invalidArgument(`cannot listen on port ${port} of ${ip}: ${cause}. Give another --port or --ip.`);
    });
    for (const server of this.#servers) {
      server.on('error', (error) =>
        this.#log.warn('cannot accept a connection', { error: messageOf(error) }),
      );
    }
    return { scheme: tlsCert ? 'https' : 'http', ip, port: (tcp.address() as AddressInfo).port, socket };
  }

  /** Replies under way get a moment to be sent. */
  async close(): Promise<void> {
    const closing = this.#servers.map((server) => new Promise((resolve) => server.close(resolve)));
    await withDeadline(Promise.all(closing), CLOSING_MS, 'closing').catch(ignore);
    for (const server of this.#servers) server.closeAllConnections();
  }

  #attach(server: Server, gate: Gate): Server {
    const { maxConnections } = this.#config;
    let connections = 0;
    server.maxConnections = maxConnections + SPARE_CONNECTIONS;
    server.on('connection', (socket: Socket) => {
      connections++;
      socket.once('close', () => connections--);
    });
    const counting: Gate = {
      ...gate,
      admit(request) {
        if (connections <= maxConnections) return gate.admit(request);
        const message = `Too many connections are open: the limit is ${maxConnections} (--max-connections).`;
        throw new HttpError(429, message, { Connection: 'close', 'Retry-After': '1' });
      },
    };
    const unanswered = new WeakMap<Socket, number>();
    const count = (socket: Socket, change: number) =>
      unanswered.set(socket, (unanswered.get(socket) ?? 0) + change);
    const dispatch = (request: IncomingMessage, response: ServerResponse) => {
      const { socket } = request;
      if ((unanswered.get(socket) ?? 0) >= MOST_PIPELINED) return void socket.destroy();
      count(socket, 1);
      response.once('finish', () => count(socket, -1));
      void this.#router.dispatch(request, response, counting);
    };
    // With a listener for it, `Expect: 100-continue` is answered only once the body is wanted.
    this.#servers.push(server.on('request', dispatch).on('checkContinue', dispatch));
    return server;
  }
}
