import { describeGpu } from './gpu-model.js';
import { layOut } from './layout.js';
import type { TopModels } from './machine.js';
import type { Ordering, TopPlace } from './rows.js';
import { Terminal } from './terminal.js';
import { View } from './view.js';

/** Shows the machine on the terminal until the user quits. */
export async function showLive(
  machine: TopModels,
  place: TopPlace,
  ordering: Ordering,
  iterations: number,
): Promise<void> {
  const view = new View(machine, place, ordering, machine.options.cgroup);
  let isDrawDue = false;
  let failure: { error: unknown } | undefined;
  // A burst of keys costs one drawing.
  const redraw = () => {
    if (isDrawDue) return;
    isDrawDue = true;
    setImmediate(() => {
      isDrawDue = false;
      terminal.draw(layOut(view, machine.host.figures, terminal.size, machine.gpus.devices.map(describeGpu)));
    });
  };
  const quit = () => machine.close();
  const show = async () => {
    try {
      if (await machine.prepare(view.place, ordering)) view.refresh();
      redraw();
    } catch (error) {
      failure ??= { error };
      quit();
    }
  };
  const terminal = new Terminal({ key: (key) => (view.press(key) ? show() : quit()), redraw, quit });
  try {
    let intervals = 0;
    for await (const { endsInterval } of machine.updates()) {
      if (endsInterval && ++intervals > iterations) break;
      if (!endsInterval && intervals > 0) continue;
      view.refresh();
      void show();
    }
    if (failure) throw failure.error;
  } finally {
    terminal.close();
  }
}
