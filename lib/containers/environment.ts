import type { LaunchAdditions } from '../isolators/isolator.js';
import { checkEnvironment } from './workload-spec.js';

/** What is searched when the variable is unset, and must still be once it is set. */
const IMPLIED: NodeJS.Dict<string> = { PATH: '/bin:/usr/bin' };

/** The variables to set for a workload that has `inherited` already. */
export function withAdditions(
  given: Readonly<Record<string, string>>,
  additions: readonly LaunchAdditions[],
  inherited: NodeJS.Dict<string>,
): Record<string, string> {
  const variables = { ...given };
  for (const { env = {}, searchPaths = {} } of additions) {
    Object.assign(variables, checkEnvironment(env));
    for (const [name, directories] of Object.entries(searchPaths)) {
      const searched = variables[name] ?? inherited[name] ?? IMPLIED[name];
      const value = [searched, ...directories].filter(Boolean).join(':');
      Object.assign(variables, checkEnvironment({ [name]: value }));
    }
  }
  return variables;
}
