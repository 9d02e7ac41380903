// Calls every function of a module, and of what those return, with arguments that are slightly or wholly wrong.
// It runs in a process of its own, in a temporary directory. See misuse.test.ts.
import { EventEmitter } from 'node:events';
import { openSync, writeSync } from 'node:fs';
import { Server, Socket } from 'node:net';
import { Stream } from 'node:stream';
import { inspect } from 'node:util';
import { seededRandom } from '../support/random.js';

const NOBODY = 65534;
const MOST_KEPT = 12;
const NO_SUCH_PID = 2 ** 22 + 1;

export const seed = process.env.FUZZ_SEED ?? '1';
const random = seededRandom(seed);
export const pick = (items) => items[random(items.length)];

const isObject = (value) => Object(value) === value;
const isPlain = (value) => Array.isArray(value) || (isObject(value) && value.constructor === Object);

function raise() {
  throw new Error('thrown on purpose');
}

function detach(array) {
  structuredClone(array.buffer, { transfer: [array.buffer] });
  return array;
}

// None of these, as it is or as text, names another's process or a path outside the working directory. So there
// is no -1, no small number, no exponent, no empty string, no dot and no slash.
const NUMBERS = [
  0,
  -0,
  0.5,
  Number.NaN,
  Infinity,
  process.pid,
  NO_SUCH_PID,
  2 ** 31 - 1,
  2 ** 31,
  2 ** 32,
  2 ** 53,
  2 ** 64,
];
const WRONG_VALUES = [
  () => pick(NUMBERS),
  () => pick([-NO_SUCH_PID, -(2 ** 31), -(2 ** 64), -Infinity, 0n, 2n ** 64n, -(2n ** 63n)]),
  () => pick([undefined, null, true, false]),
  () => pick(['no-such-thing', 'no\0thing', '\ud800', '__proto__', 'x'.repeat(5000), Symbol('wrong')]),
  () => pick([{}, Object.create(null), [], [undefined], new Array(3), [pick(NUMBERS)], raise, () => {}]),
  () => new (pick([Uint8Array, Float64Array, BigUint64Array]))(pick([0, 1, 4, 6, 7, 600])),
  () => detach(new (pick([Float64Array, BigUint64Array]))(pick([4, 6]))),
  () => new Proxy(pick([{}, []]), { get: raise, has: raise, ownKeys: raise }),
  () => ({ toString: raise, valueOf: raise }),
];

/** Every [holder, key] in `holder`, at any depth. */
function placesIn(holder) {
  return Object.entries(holder).flatMap(([key, value]) => [
    [holder, key],
    ...(isPlain(value) ? placesIn(value) : []),
  ]);
}

function methodsOf(object) {
  const methods = [];
  const foreign = [null, Object.prototype, Function.prototype, EventEmitter.prototype];
  for (let owner = object; !foreign.includes(owner); owner = Object.getPrototypeOf(owner)) {
    for (const key of Reflect.ownKeys(owner)) {
      const { value, get = value } = Object.getOwnPropertyDescriptor(owner, key);
      if (key !== 'constructor' && typeof get === 'function') methods.push([String(key), get]);
    }
  }
  return methods;
}

/** Leaves this process unable to do harm, whatever it goes on to call. */
export function confine() {
  Socket.prototype.connect = raise;
  Server.prototype.listen = raise;
  if (process.getuid() !== 0) return;
  process.setgroups([]);
  process.setgid(NOBODY);
  process.setuid(NOBODY);
}

export class Misuser {
  /** By function: how often it was called, and how often it took its arguments. */
  tally = {};
  #options;
  /** By the function that made them. */
  #kept = new Map();
  #log = openSync('last-call', 'w');

  /**
   * `recipes` give valid arguments, by function or method. One with no recipe is still called.
   * `keep` picks from a result what later calls should use, and `release` closes it.
   */
  constructor(options) {
    this.#options = options;
  }

  /** Something that `maker` returned earlier, which may have been closed since. */
  from(maker) {
    return pick(this.#kept.get(maker)?.slice(-3) ?? []);
  }

  async run(module, rounds) {
    for (let round = 0; round < rounds; round++) {
      for (const [name, callee] of methodsOf(module)) await this.#call(name, callee, module, round === 0);
      for (const maker of [...this.#kept.keys()]) {
        const made = this.from(maker);
        if (typeof made === 'function') await this.#call(`${maker}()`, made, undefined);
        for (const [name, method] of methodsOf(made)) {
          // An object must live long enough to be misused while it is open, too.
          if (!/close|dispose/i.test(name) || (round > 0 && random(6) === 0))
            await this.#call(name, method, made, round === 0);
        }
      }
    }
    for (const [maker, made] of this.#kept) for (const each of made) await this.#options.release(maker, each);
  }

  #wrongValue() {
    return random(5) === 0 ? this.from(pick([...this.#kept.keys()])) : pick(WRONG_VALUES)();
  }

  #spoil(args) {
    const places = placesIn(args);
    const [holder, key] = pick([...places, [args, args.length]]);
    const valid = holder[key];
    const defineGetter = (get) =>
      Object.defineProperty(holder, key, { get, enumerable: true, configurable: true });
    // While the call reads its arguments, those that it has seen go bad.
    const sabotage = () => {
      for (const [other, name] of places)
        if (name !== key && ArrayBuffer.isView(other[name]) && other[name].length) detach(other[name]);
      for (const [maker, made] of this.#kept)
        if (made.includes(args[0])) this.#options.release(maker, args[0]);
      return valid;
    };
    if (holder === args || random(4) > 0) holder[key] = this.#wrongValue();
    else defineGetter(pick([raise, sabotage]));
  }

  async #call(name, callee, owner, isFirst = false) {
    const isValid = isFirst || random(3) === 0;
    const { recipes, patienceMs } = this.#options;
    const args = Object.hasOwn(recipes, name)
      ? recipes[name]()
      : Array.from({ length: isValid ? 0 : random(4) }, () => this.#wrongValue());
    if (Object.hasOwn(recipes, name) && !isValid) this.#spoil(args);
    const receiver = isValid || random(8) > 0 ? owner : this.#wrongValue();
    const isClass = /^class\b/.test(Function.prototype.toString.call(callee));
    const shown = inspect(args, {
      depth: 4,
      showProxy: true,
      maxStringLength: 40,
      maxArrayLength: 8,
      customInspect: false,
    });
    writeSync(this.#log, `${name} ${shown}\0`, 0);

    this.tally[name] ??= { calls: 0, taken: 0 };
    this.tally[name].calls++;
    // Some twice at once, which a reader that takes one thread at a time must survive.
    const attempts = Array.from({ length: random(4) === 0 ? 2 : 1 }, async () => {
      try {
        const result = isClass ? Reflect.construct(callee, args) : Reflect.apply(callee, receiver, args);
        // `readProbes` gives a promise for each batch.
        if (Array.isArray(result)) await Promise.all(result);
        this.#keep(name, result instanceof Promise ? await result : result);
        this.tally[name].taken++;
      } catch (error) {
        if (error?.code && !['INVALID_ARGUMENT', 'CLOSED'].includes(error.code)) this.tally[name].taken++;
      }
    });
    let timer;
    const impatience = new Promise((resolve) => {
      timer = setTimeout(resolve, patienceMs(name));
    });
    await Promise.race([Promise.all(attempts), impatience]);
    clearTimeout(timer);
    this.#options.afterCall?.();
  }

  #keep(maker, result) {
    const made = this.#options.keep(maker, result);
    if (!isObject(made) || made instanceof Stream) return;
    const kept = this.#kept.get(maker) ?? [];
    this.#kept.set(maker, kept);
    if (kept.push(made) > MOST_KEPT) this.#options.release(maker, kept.shift());
  }
}
