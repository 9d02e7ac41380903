import { existsSync } from 'node:fs';
import { DELEGATION_FIX } from '../cgroup/bases.js';
import { messageOf } from '../common/errors.js';
import { quoteCommand } from '../common/text.js';
import type { Gap } from './check.js';

const BOOT_WITH_V2 = 'boot with systemd.unified_cgroup_hierarchy=1 on the kernel command line';

export const AS_ROOT = 'sudo isometer run --user "$USER" -- COMMAND';
const DELEGATE_TO_USERS =
  "printf '[Service]\\nDelegate=cpu cpuset io memory pids\\n' | " +
  'sudo install -Dm644 /dev/stdin /etc/systemd/system/user@.service.d/delegate.conf && ' +
  'sudo systemctl daemon-reload  # then log out of every session, and in again';

function ownCgroupFix(reason: string): string {
  const isRoot = process.geteuid?.() === 0;
  if (existsSync('/run/systemd/system'))
    return `systemd-run ${isRoot ? '' : '--user '}--scope -p Delegate=yes isometer run -- COMMAND`;
  const [, crowded] = /^(.*) holds other processes/.exec(reason) ?? [];
  if (!crowded) return AS_ROOT;
  return (
    `(cd ${quoteCommand([crowded])} && mkdir -p others jobs && ` +
    'for pid in $(cat cgroup.procs); do echo $pid >others/cgroup.procs; done 2>/dev/null; ' +
    "sed 's/[^ ]\\+/+&/g' cgroup.controllers >cgroup.subtree_control) && " +
    `export ISOMETER_CGROUP_ROOT=${quoteCommand([`${crowded}/jobs`])}`
  );
}

function commandFor(reason: string, advice: string | undefined): string | undefined {
  if (advice === DELEGATION_FIX) return ownCgroupFix(reason);
  if (advice?.startsWith('run as root')) return AS_ROOT;
  if (advice === 'use cgroup v2' || /^no cgroup hierarchy|need cgroup v2$/.test(reason)) return BOOT_WITH_V2;
  if (/not delegated to .*\/user@\d+\.service/.test(reason)) return DELEGATE_TO_USERS;
  return advice;
}

/** Splits the library's `cause: advice`, and makes the advice a command for this machine where it can. */
export function cgroupGap(message: string): Gap {
  const text = message.replace(/^cannot enforce the \w+ limit: |\.$/g, '');
  const [, reason = text, advice] = /^(.*): (.*)$/.exec(text) ?? [];
  return { reason, fix: commandFor(reason, advice) };
}

export const refusalGap = (error: unknown): Gap => cgroupGap(messageOf(error));
