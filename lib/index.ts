export { bench } from './bench/bench.js';
export type { BenchCommand, BenchOptions, BenchProgress } from './bench/options.js';
export { Broker } from './broker/broker.js';
export type { ExecutorInfo, Operation, TaskInfo } from './broker/calls.js';
export type { FrameworkEvent, Offer, OperationResult, TaskStatus } from './broker/events.js';
export type { Framework } from './broker/framework.js';
export type { BrokerState, VolumeView } from './broker/machine/view.js';
export type { BrokerOptions } from './broker/options.js';
export type { SubscribeOptions } from './broker/service.js';
export { type ErrorCode, IsometerError } from './common/errors.js';
export type { RecoveryReport } from './containers/checkpoints/recover.js';
export type { ContainerHandle } from './containers/containerizer.js';
export {
  Containerizer,
  type ContainerizerOptions,
  type ContainerStatus,
  type ContainerUsage,
} from './containers/containerizer.js';
export type { LaunchConfig } from './containers/launch-config.js';
export { type RunOptions, run } from './containers/run.js';
export type { RunResult } from './containers/run-result.js';
export type { Termination } from './containers/termination.js';
export { type Gpu, listGpus } from './gpu/inventory.js';
export type { ContainerInfo, Isolator, Limitation } from './isolators/isolator.js';
export type { BenchReport } from './metrics/bench-report.js';
export type { ProcessRow } from './metrics/process-table.js';
export type { Duration, Size } from './metrics/units.js';
export type { Usage } from './metrics/usage.js';
export {
  type CounterOptions,
  type CounterReading,
  type CounterSet,
  counters,
  type Measured,
} from './perf/own-counters.js';
export type { Allotment, Limits, Requests } from './resources/limits.js';
export type { Resource } from './resources/resource.js';
export { Resources, type ResourcesInput } from './resources/resources.js';
export type { Batch, Row } from './sampling/batch.js';
export type { Column, MetricChoice } from './sampling/columns.js';
export { type Monitor, type MonitorStats, monitor } from './sampling/monitor.js';
export type { MonitorOptions } from './sampling/monitor-options.js';
export type { Target, TargetSpec, WorkloadTarget } from './sampling/target.js';
export { type UsageOptions, usage } from './sampling/usage.js';
