import { expect, test } from 'vitest';
import { isRoot } from '../support/machine.js';
import { need } from '../support/needs.js';
import { CLI, startProcess } from '../support/node-process.js';

const AS_INIT = [...(isRoot ? [] : ['--map-root-user']), '--pid', '--fork', '--kill-child', '--mount-proc'];

test("as a container's first process it reaps orphans, and loses no status of its own children", async (context) => {
  need(context, 'pid-namespace');
  const hooks = {
    '--prepare': 'for each in 1 2 3 4 5; do sleep 0.01 & done',
    // Its own status, 3, shows that no orphan was left and that the status was not lost.
    '--cleanup': `for try in $(seq 200); do grep -qsx sleep /proc/[0-9]*/comm || exit 3; sleep 0.05; done; exit 4`,
  };
  const bench = ['bench', '--no-cgroup', '--runs', '3', ...Object.entries(hooks).flat(), 'true'];
  const { stderr } = await startProcess(['unshare', ...AS_INIT, ...CLI, ...bench]).ended;
  expect(stderr).toMatch(/cleanup.* 3\b/s);
});
