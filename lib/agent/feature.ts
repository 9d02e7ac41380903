// What a part of the agent, such as its telemetry or its scheduler API, gives to the core and gets from it.
import type { RecoveryReport } from '../containers/checkpoints/recover.js';
import type { Containerizer } from '../containers/containerizer.js';
import type { Resources } from '../resources/resources.js';
import type { AgentConfig } from './config/core-options.js';
import type { OptionTable, OptionValues } from './config/option.js';
import type { Access, Exchange, Route } from './http/exchange.js';
import type { Stream } from './http/streams.js';
import type { Logger } from './log.js';

export interface AgentAddress {
  readonly scheme: 'http' | 'https';
  /** As it was bound, so it can be `0.0.0.0` or `::`. */
  readonly ip: string;
  /** The real one, after `--port 0`. */
  readonly port: number;
  readonly socket: string;
}

/** The labels of a container that a framework launched. */
export interface ExecutorLabels {
  readonly frameworkId: string;
  readonly executorId: string;
  readonly executorName?: string;
  /** The executor's id by default. */
  readonly source?: string;
}

export interface AgentContext {
  readonly config: AgentConfig;
  readonly log: Logger;
  /** Recovered already. Its `wait` and `destroy` erase a termination, so call them only on your own containers. */
  readonly containerizer: Containerizer;
  readonly recovery: RecoveryReport;
  readonly address: AgentAddress;
  /** `--resources`, with what it leaves out detected. */
  readonly resources: Resources;
  /** Asks every feature about the container's root. Nothing means standalone. */
  ownerOf(containerId: string): ExecutorLabels | undefined;
  /** Checks `Content-Type`, size and nesting, and drops every `null`. Throws an HttpError. */
  readJson(exchange: Exchange): Promise<unknown>;
  /** Sends 200 and these headers. Throws an HttpError if too many streams are open. */
  openStream(exchange: Exchange, headers: Record<string, string>): Stream;
}

export interface OperatorReply {
  /** 200 by default. */
  readonly status?: number;
  /** For the call `X_Y`, this is sent as `{ type: 'X_Y', x_y: result }`. Without it the body is empty. */
  readonly result?: object;
}

/** A call of `POST /api/v1`. */
export interface OperatorCall {
  readonly access: Access;
  /** For the call `X_Y`, `payload` is the request's `x_y`, unchecked. */
  handle(payload: unknown, exchange: Exchange): Promise<OperatorReply | undefined>;
}

export interface RunningFeature {
  readonly routes?: readonly Route[];
  /** By type, such as `CREATE_VOLUMES`. */
  readonly calls?: Readonly<Record<string, OperatorCall>>;
  /** Keys for `/metrics/snapshot`. They replace the core's keys of the same name. */
  snapshot?(core: Readonly<Record<string, number | undefined>>): Record<string, number | undefined>;
  /**
   * Claims a top-level container, from before its launch or from the return of `start`. The core then labels it,
   * and leaves its termination and its sandbox alone. A sandbox that is no longer claimed is removed by age.
   */
  ownerOf?(containerId: string): ExecutorLabels | undefined;
  /** Called before the containerizer closes. Containers stay running. */
  close?(): void | Promise<void>;
}

export interface AgentFeature<Options extends OptionTable = OptionTable> {
  readonly name: string;
  /** The key `fooBar` gives `--foo-bar`, `--foo_bar`, `ISOMETER_FOO_BAR` and the file's key in any of the spellings. */
  readonly options: Options;
  /** Features start in order, after recovery. Until all have, requests get 503. If this throws, the agent exits. */
  start(context: AgentContext, settings: OptionValues<Options>): RunningFeature | Promise<RunningFeature>;
}

/** Infers the type of `settings`. */
export const defineFeature = <Options extends OptionTable>(feature: AgentFeature<Options>) => feature;
