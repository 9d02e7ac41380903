// Preloaded, it makes Node look as it does on the system that OTHER_SYSTEM names. OTHER_PS replaces /bin/ps.
const childProcess = require('node:child_process');
const fs = require('node:fs');
const os = require('node:os');

const platform = process.env.OTHER_SYSTEM;
Object.defineProperty(process, 'platform', { value: platform });
os.platform = () => platform;
process.dlopen = () => {
  console.error('a Linux binary was loaded');
  process.exit(99);
};
if (platform === 'win32') {
  for (const name of ['getuid', 'geteuid', 'getgid', 'getegid', 'getgroups']) process[name] = undefined;
}

const hide = (path) => (/^\/(proc|sys)(\/|$)/.test(path) ? `/no-such-directory${path}` : path);
for (const api of [fs, fs.promises]) {
  for (const name of Object.keys(api)) {
    if (!/^(access|exists|l?stat|statfs|open|opendir|readFile|readdir|readlink)(Sync)?$/.test(name)) continue;
    const real = api[name];
    api[name] = (path, ...rest) => real(hide(path), ...rest);
  }
}

const { execFile } = childProcess;
childProcess.execFile = (file, ...rest) =>
  execFile((file === '/bin/ps' && process.env.OTHER_PS) || file, ...rest);
require('node:module').syncBuiltinESMExports();
