// What `report` asks of a recording before it reads the entries.
import { invalidArgument } from '../../common/errors.js';
import { isPrivateFile } from '../../common/private-file.js';
import type { ProfileMethod } from '../../profile/model.js';
import type { Header } from '../../recording/entries.js';

export const isPrivateRecording = (file: string, { processTable }: Header) =>
  processTable?.isPrivate || isPrivateFile(file);

/** Throws if the recording has no profile, which `flag` needs. */
export function profileMethodOf(flag: string, file: string, { profile }: Header): ProfileMethod {
  if (profile) return profile;
  throw invalidArgument(
    `${flag}: ${file} holds no profile. Make a recording with isometer record --profile, or isometer run --profile --record FILE.`,
  );
}
