import { spawnSync } from 'node:child_process';
import { mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { findNvmlHeaders } from '../support/capabilities.js';
import { scratchDirectory } from '../support/containers.js';
import { need } from '../support/needs.js';
import { projectRoot } from '../support/programs.js';

/** The compiler's complaints about our declarations, once `edit` has been at them. */
function compile(context, edit = (text: string) => text): string {
  need(context, 'nvml-header');
  const directory = scratchDirectory();
  mkdirSync(join(directory, 'nvml'));
  writeFileSync(
    join(directory, 'nvml/abi.h'),
    edit(readFileSync(join(projectRoot, 'native/nvml/abi.h'), 'utf8')),
  );
  const flags = ['-std=c++20', '-fsyntax-only', '-w', '-I', directory, '-I', findNvmlHeaders()];
  const { status, stderr, error } = spawnSync('c++', [...flags, join(projectRoot, 'test/gpu/abi_check.cc')]);
  return status === 0 ? '' : `${error ?? stderr}`;
}

test("our NVML declarations agree with NVIDIA's header", (context) => {
  expect(compile(context)).toBe('');
});

test.for([
  ['a field in the wrong place', 'unsigned sm, memory,', 'unsigned memory, sm,'],
  ['a list with the wrong entries', 'ProcessV2*)', 'ProcessV1*)'],
  ['arguments in the wrong order', 'ProcessSample*, unsigned*,', 'unsigned*, ProcessSample*,'],
])('the check notices %s', ([, right, wrong], context) => {
  expect(compile(context, (text) => text.replace(right, wrong))).toMatch(/static.assert/);
});
