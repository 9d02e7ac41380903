import { getSystemErrorMap } from 'node:util';
import { IsometerError } from '../common/errors.js';
import type { Failure, Notice } from './protocol.js';

const SCARCITY = ['ENOMEM', 'EAGAIN', 'EMFILE', 'ENFILE'];

export const NOTICES: Readonly<Record<Notice, string>> = {
  'left-realtime':
    "it runs under the normal scheduling policy and not its caller's real-time one, which no CPU quota or weight binds",
};

export const TOO_LONG_FIX =
  'Linux takes 128 KiB in one argument or variable, and a quarter of the stack limit (ulimit -s), up to 6 MiB, in all. Pass the rest in a file.';

/** What the kernel means by each error of a write to cgroup.procs or tasks. */
function whyNotJoined(code: string, path: string): string {
  if (code === 'EINVAL')
    return ' A real-time task cannot join a cpu cgroup that has no real-time budget: start isometer under the normal scheduling policy.';
  if (code === 'ENOTSUP')
    return ' A threaded cgroup cannot have it as a child: name another with --cgroup-root or cgroupRoot.';
  const crossesDelegation = path.endsWith('/cgroup.procs') && ['EACCES', 'EPERM', 'ENOENT'].includes(code);
  return crossesDelegation ? ' On cgroup v2 it must start inside the delegated subtree.' : '';
}

export function explain({ call, errno, path }: Failure): IsometerError {
  const [code, text] = getSystemErrorMap().get(-errno) ?? [`errno ${errno}`, `error ${errno}`];
  const cause = Object.assign(new Error(`${call} ${path}: ${text}`), { code, syscall: call, path });
  const error = (name: IsometerError['code'], message: string) => new IsometerError(name, message, { cause });

  if (call === 'exec' && code === 'ENOENT') {
    const advice = path.includes('/')
      ? 'Check the path, and the #! line of a script.'
      : 'Check its spelling and PATH.';
    return error('COMMAND_NOT_FOUND', `${path}: command not found. ${advice}`);
  }
  if (call === 'exec' && code === 'E2BIG')
    return error('COMMAND_NOT_EXECUTABLE', `${path}: cannot execute: ${text}. ${TOO_LONG_FIX}`);
  if (call === 'exec' && !SCARCITY.includes(code)) {
    const advice = code === 'EACCES' ? ' It must be a file that this user may execute (chmod +x).' : '';
    return error('COMMAND_NOT_EXECUTABLE', `${path}: cannot execute: ${text}.${advice}`);
  }
  switch (call) {
    case 'chdir':
      return error('LAUNCH_FAILED', `cannot enter the working directory ${path}: ${text}.`);
    case 'setgroups':
    case 'setgid':
    case 'setuid':
      return error('LAUNCH_FAILED', `cannot change user (${call}: ${text}). That needs root.`);
    case 'unshare':
      return error(
        'LAUNCH_FAILED',
        `cannot make a mount namespace (${text}). A rootfs or a mount needs root, with CAP_SYS_ADMIN${code === 'ENOSYS' ? ', and a seccomp filter that allows it (SystemCallFilter=@mount)' : ''}.`,
      );
    case 'mount-source':
      return error('LAUNCH_FAILED', `cannot mount ${path} in the container: ${text}.`);
    case 'mount-point':
      return error('LAUNCH_FAILED', `cannot make the mount point ${path}: ${text}. Make it beforehand.`);
    case 'mount':
      return error('LAUNCH_FAILED', `cannot mount on ${path} in the container: ${text}.`);
    case 'join':
      return error(
        'CGROUP_FAILED',
        `cannot move the workload into its cgroup (${path}: ${text}).${whyNotJoined(code, path)}`,
      );
    case 'command':
      return error(
        'LAUNCH_FAILED',
        `the launcher is from an older isometer, and has no command "${path}". Restart this program if isometer was replaced while it ran.`,
      );
    case 'mkdir':
    case 'rmdir':
    case 'read':
    case 'write':
      return error('CGROUP_FAILED', `cgroup operation failed: ${cause.message}`);
    default:
      return error('LAUNCH_FAILED', `the launcher failed: ${cause.message}`);
  }
}
