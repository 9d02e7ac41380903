// Looks, without isometer's help, for what is left of a work directory's containers.
import { existsSync, readdirSync, readFileSync, readlinkSync, statSync } from 'node:fs';
import { dirname } from 'node:path';

/** Its cgroups would be beneath this process's own, beside them, or in the root that the environment names. */
function cgroupsOf(workDir) {
  const { dev, ino } = statSync(workDir, { bigint: true });
  const mounts = ['/sys/fs/cgroup', ...readdirSync('/sys/fs/cgroup').map((name) => `/sys/fs/cgroup/${name}`)];
  const own = readFileSync('/proc/self/cgroup', 'utf8').match(/(?<=:)\/.*/g);
  const parents = mounts.flatMap((mount) => own.flatMap((path) => [mount + path, mount + dirname(path)]));
  return [...new Set([...parents, process.env.ISOMETER_CGROUP_ROOT])]
    .map((parent) => `${parent}/isometer-work-${dev}-${ino}`)
    .filter((path) => existsSync(path));
}

/** A job has its directory in the work directory, and a launcher has one of its descriptors there. */
function processesIn(workDir) {
  const isInside = (link) => readlinkSync(link).startsWith(`${workDir}/`);
  return readdirSync('/proc').filter((pid) => {
    try {
      if (!Number(pid)) return false;
      if (readFileSync(`/proc/${pid}/comm`, 'utf8') !== 'isometer-launch\n')
        return isInside(`/proc/${pid}/cwd`);
      return readdirSync(`/proc/${pid}/fd`).some((descriptor) => isInside(`/proc/${pid}/fd/${descriptor}`));
    } catch {
      return false;
    }
  });
}

const list = (path) => (existsSync(path) ? readdirSync(path).map((name) => `${path}/${name}`) : []);

/** For a work directory whose containers have all ended, and whose owner has closed. */
export const leftoversOf = (workDir) => [
  ...list(`${workDir}/containers`),
  ...list(`${workDir}/volumes/trash`),
  ...cgroupsOf(workDir),
  ...processesIn(workDir).map((pid) => `process ${pid}`),
];
