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
  // A burst of keys costs one drawing.
  const redraw = () => {
    if (isDrawDue) return;
    isDrawDue = true;
    setImmediate(() => {
      isDrawDue = false;
      terminal.draw(layOut(view, machine.cgroups.host, terminal.size, machine.gpus.devices.map(describeGpu)));
    });
  };
  const quit = () => machine.close();
  const terminal = new Terminal({ key: (key) => (view.press(key) ? redraw() : quit()), redraw, quit });
  try {
    let intervals = 0;
    for await (const { endsInterval } of machine.updates()) {
      if (endsInterval && ++intervals > iterations) break;
      if (!endsInterval && intervals > 0) continue;
      view.refresh();
      redraw();
    }
  } finally {
    terminal.close();
  }
}
