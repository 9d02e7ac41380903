import { IsometerError } from '../common/errors.js';

/** An isolator's state for each container, with the errors that every isolator owes for a wrong id. */
export class ContainerTable<State> extends Map<string, State> {
  add(id: string, state: State): State {
    if (this.has(id)) throw new IsometerError('ALREADY_PREPARED', `container "${id}" is already prepared`);
    this.set(id, state);
    return state;
  }

  require(id: string): State {
    const state = this.get(id);
    if (state === undefined) throw new IsometerError('UNKNOWN_CONTAINER', `unknown container "${id}"`);
    return state;
  }

  take(id: string): State | undefined {
    const state = this.get(id);
    this.delete(id);
    return state;
  }
}
