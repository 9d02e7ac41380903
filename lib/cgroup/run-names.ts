// A run's cgroup carries its program's name, so that whoever sees the path can tell the run, even after it has ended.
// Arguments stay out of it: every user can list cgroups.

/** Escaped, this many still leave room in a file's name. */
const MOST_BYTES = 48;
const RUN_NAME = /(?<=^|\/)isometer-\d+-(\d+)-\d+-[0-9a-z]+_\d+_(\w+)(?=$|\/)/g;

/**
 * `ownedName` with the program's base name after it. Any byte but a letter or a digit is written as `_2b` is for
 * `+`, because every release removes an abandoned cgroup only if its name ends in word characters.
 */
export function runCgroupName(ownedName: string, program: string): string {
  const bytes = Buffer.from(program.slice(program.lastIndexOf('/') + 1)).toString('latin1', 0, MOST_BYTES);
  const escapeByte = (byte: string) => `_${byte.charCodeAt(0).toString(16).padStart(2, '0')}`;
  return `${ownedName}_${bytes.replace(/[^a-zA-Z0-9]/g, escapeByte)}`;
}

/** A cgroup's path or name, with each run in it as `run make (4711)`. The pid is its owner's. This is users' text. */
export function labelRunsIn(path: string): string {
  return path.replace(RUN_NAME, (_, pid: string, escaped: string) => {
    const bytes = escaped.replace(/_([0-9a-f]{2})/g, (_, hex: string) =>
      String.fromCharCode(Number.parseInt(hex, 16)),
    );
    return `run ${Buffer.from(bytes, 'latin1').toString()} (${pid})`;
  });
}
