import { join } from 'node:path';
import { expect } from 'vitest';
import { startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';

/** Runs Node, in the package's directory, as if on `system`. */
export function nodeOn(system: string, args: string[], env = {}) {
  const preload = join(projectRoot, 'test/support/other-system.cjs');
  return startProcess([process.execPath, '--require', preload, ...args], {
    cwd: projectRoot,
    env: { ...process.env, OTHER_SYSTEM: system, ...env },
  }).ended;
}

/** What the body of an async function returns there. `outcome` turns a failure into its code and message. */
export async function evaluateOn(system: string, body: string, env = {}) {
  const source = `
    import * as isometer from 'isometer';
    import pidusage from 'isometer/pidusage';
    const outcome = async (call) => { try { return await call(); } catch ({ code, message }) { return { code, message }; } };
    console.log(JSON.stringify(await (async () => { ${body} })()));`;
  const { code, stdout, stderr } = await nodeOn(system, ['--input-type=module', '-e', source], env);
  expect({ code, stderr }).toEqual({ code: 0, stderr: '' });
  return JSON.parse(stdout);
}
