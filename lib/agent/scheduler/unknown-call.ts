import { didYouMean } from '../../common/suggest.js';
import { HttpError } from '../http/exchange.js';

export function unknownCall(type: string, known: readonly string[], lacking: readonly string[]): HttpError {
  const hint = didYouMean(type.slice(0, 64), known) || ` The calls are: ${known.join(', ')}.`;
  return new HttpError(lacking.includes(type) ? 501 : 400, `The broker has no such call.${hint}`);
}
