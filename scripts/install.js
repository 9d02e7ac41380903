// The package's install script. It compiles only on Linux, and only if no build that is there loads.
import { spawnSync } from 'node:child_process';
import { BUILD_NEEDS, libc, nodeGypEnvironment } from './toolchain.js';

// In another process, because a binary for another system can crash whatever loads it.
const PROBE = `try { require('node-gyp-build')('.'); }
  catch (error) { console.log(error.message.split('\\n')[0]); process.exitCode = 1; }`;

function whyCompile() {
  if (['true', 'isometer'].includes(process.env.npm_config_build_from_source)) return 'that was asked for';
  // By itself, node-gyp-build knows musl only on Alpine.
  const env = { ...process.env, LIBC: libc() };
  const { status, signal, stdout } = spawnSync(process.execPath, ['-e', PROBE], { env, encoding: 'utf8' });
  return status === 0 ? undefined : `no prebuild loads here (${signal ?? stdout?.trim()})`;
}

const reason = process.platform === 'linux' && whyCompile();
if (reason) {
  console.error(`isometer: compiling from source, because ${reason}`);
  const { status } = spawnSync('node-gyp', ['rebuild'], { env: nodeGypEnvironment(), stdio: 'inherit' });
  if (status !== 0) {
    console.error(`isometer: compiling failed. It needs ${BUILD_NEEDS}, such as g++ 11 or later.`);
    process.exitCode = 1;
  }
}
