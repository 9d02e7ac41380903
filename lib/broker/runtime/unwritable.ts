import { IsometerError, messageOf } from '../../common/errors.js';

/** The broker's state cannot be written at present. Whatever the cause, the store keeps trying. */
export class Unwritable extends IsometerError {
  constructor(path: string, cause: unknown) {
    super('WORK_DIR_FAILED', `cannot write ${path}: ${messageOf(cause)}`, { cause });
  }
}
