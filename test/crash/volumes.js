// The volumes and reservations that the crash test expects a broker to have.
import { existsSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';

const IDS = ['a', 'b', 'c', 'd'];
const FILES = 5;

export class Volumes {
  /** By id. Each life of a volume has a size of its own, which its files hold. */
  #volumes = new Map();
  #sizes = 0;
  /** In thousandths of a CPU: the reservations that were answered, and those that may have been made. */
  #reserved = { least: 0, most: 0 };
  #workDir;

  constructor(workDir) {
    this.#workDir = workDir;
  }

  /** Makes one change. `call` rejects if its outcome is unknown. */
  async change(call, random) {
    if (random(4) === 0) {
      this.#reserved.most++;
      await call('reserve');
      this.#reserved.least++;
      return;
    }
    const id = IDS[random(IDS.length)];
    const volume = this.#volumes.get(id) ?? { size: ++this.#sizes, files: [], isNew: true };
    if (volume.isUndecided) return;
    this.#volumes.set(id, Object.assign(volume, { isUndecided: true }));
    if (!volume.isNew) return call('destroyVolume', id).then(() => this.#volumes.delete(id));
    await call('createVolume', id, volume.size);
    Object.assign(volume, { isNew: false, isUndecided: false });
    this.#fill(id, volume);
  }

  /** `found` and `reserved` are what a broker has recovered. */
  check(tally, { volumes: found, reserved }) {
    const { least, most } = this.#reserved;
    tally.check(
      'reservations',
      least <= reserved && reserved <= most,
      `${reserved} reserved of ${least} to ${most}`,
    );
    this.#reserved = { least: reserved, most: reserved };
    for (const id of IDS) {
      const path = this.#pathOf(id);
      const actual = found.find((each) => each.id === id);
      if (!actual && this.#volumes.get(id)?.isUndecided) this.#volumes.delete(id);
      const volume = this.#volumes.get(id);
      if (!volume) {
        if (actual || existsSync(path)) tally.fault(`volume ${id} is back`);
        continue;
      }
      const files = existsSync(path) && readdirSync(path).sort();
      const holds = (name) => readFileSync(`${path}/${name}`, 'utf8') === `${volume.size}`;
      const isWhole = actual?.size === volume.size && `${files}` === `${volume.files}` && files.every(holds);
      tally.check(
        'volumes',
        isWhole,
        `volume ${id} has size ${actual?.size} of ${volume.size}, and [${files}]`,
      );
      if (actual) Object.assign(volume, { isNew: false, isUndecided: false });
      else this.#volumes.delete(id);
    }
  }

  #pathOf(id) {
    return `${this.#workDir}/volumes/roles/web/${id}`;
  }

  #fill(id, { size, files }) {
    for (let index = 0; index < FILES; index++) {
      const path = `${this.#pathOf(id)}/${index}`;
      try {
        writeFileSync(path, `${size}`);
        files.push(`${index}`);
      } catch (error) {
        if (error.code !== 'ENOSPC') throw error;
        rmSync(path, { force: true });
      }
    }
  }
}
