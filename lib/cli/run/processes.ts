import type { ProcessListener } from '../../containers/run-processes.js';
import type { RunResult } from '../../containers/run-result.js';
import type { ProcessBatch, ProcessTableMethod } from '../../metrics/process-table.js';
import { ProcessTableBuilder } from '../../processes/builder.js';
import { formatProcessSummary, summaryWidth } from '../process-summary.js';
import { postponeOptimizer } from './optimizer.js';

/** `--processes`: keeps what each process used over time, which the result's rows do not say. */
export class ProcessReport {
  readonly #builder = new ProcessTableBuilder();
  #resumeOptimizer: ((batch: ProcessBatch) => void) | undefined;
  #method: ProcessTableMethod | undefined;

  readonly listener: ProcessListener = (batch, { method }) => {
    this.#resumeOptimizer?.(batch);
    this.#method = method;
    this.#builder.add(batch);
  };

  /** The workload has started. While a flag of V8 is changed, Node's own modules load slowly, so this waits for that. */
  begin(): void {
    this.#resumeOptimizer = postponeOptimizer();
  }

  /** It is empty if there is no table. The run's own summary says why. */
  format({ processCoverage }: RunResult): string {
    if (!this.#method || !processCoverage) return '';
    const { unaccountedCpuSeconds } = processCoverage;
    const table = this.#builder.table({ method: this.#method, unaccountedCpuSeconds });
    const text = formatProcessSummary(table, { width: summaryWidth(2) - 2 });
    return `\n${text.replace(/^(?=.)/gm, '  ')}`;
  }
}
