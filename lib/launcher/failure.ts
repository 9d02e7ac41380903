import { getSystemErrorMap } from 'node:util';
import { IsometerError } from '../common/errors.js';
import type { Failure } from './protocol.js';

const SCARCITY = ['ENOMEM', 'EAGAIN', 'EMFILE', 'ENFILE'];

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
        `cannot make a mount namespace (${text}). A rootfs or a mount needs root, with CAP_SYS_ADMIN.`,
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
        `cannot move the workload into its cgroup (${path}: ${text}). On cgroup v2 a plain user must start inside the delegated subtree.`,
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
