import { createHash, timingSafeEqual } from 'node:crypto';
import { invalidArgument } from '../../common/errors.js';
import { HttpError } from './exchange.js';

/** Digests have one length, so a comparison tells nothing of the secret's. */
const digestOf = (secret: string | Buffer) => createHash('sha256').update(secret).digest();

/** What the operator has set, to allow control over TCP. */
export class Credentials {
  readonly #digests = new Map<string, Buffer>();

  constructor({ token, basicAuth }: { token?: string; basicAuth?: string }) {
    if (token !== undefined) {
      if (!/^[!-~]+$/.test(token))
        throw invalidArgument(
          'token: it must be one word of printable ASCII. Make one with: openssl rand -hex 32',
        );
      this.#digests.set('bearer', digestOf(token));
    }
    if (basicAuth !== undefined) {
      if (!/^[^:\n]+:.+$/.test(basicAuth))
        throw invalidArgument('basic_auth: it must be one line, user:password.');
      this.#digests.set('basic', digestOf(basicAuth));
    }
  }

  get areSet(): boolean {
    return this.#digests.size > 0;
  }

  /** Throws 401 unless this `Authorization` header holds one of them. */
  verify(authorization: string | undefined): void {
    const [, scheme = '', offered = ''] = /^(\S+) +(\S+)$/.exec(authorization ?? '') ?? [];
    const expected = this.#digests.get(scheme.toLowerCase());
    const secret = scheme.toLowerCase() === 'basic' ? Buffer.from(offered, 'base64') : offered;
    if (expected && timingSafeEqual(digestOf(secret), expected)) return;
    const challenges = [...this.#digests.keys()].map(
      (name) => `${name === 'basic' ? 'Basic' : 'Bearer'} realm="isometer"`,
    );
    const message = authorization
      ? 'The credential is wrong.'
      : 'This needs a credential. Send an Authorization header.';
    throw new HttpError(401, message, { 'WWW-Authenticate': challenges });
  }
}
