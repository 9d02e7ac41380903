import { expect, test } from 'vitest';
import { identifyCgroup, labelCgroup } from '../../lib/cgroup/identity.js';

const id = '0123456789abcdef'.repeat(4);
const outer = 'f'.repeat(64);
const uid = '5b0e2f6c-1d3a-4c7e-9f10-a2b3c4d5e6f7';
const uid_ = uid.replaceAll('-', '_');
const podSlice = `/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod${uid_}.slice`;
const of = (runtime?: string) => ({ container: { id, runtime } });
const pod = (qos: string) => ({ pod: { uid, qos } });

test.for([
  [`/docker/${id}`, of('docker'), 'docker 0123456789ab'],
  [`/system.slice/docker-${id}.scope`, of('docker'), 'docker 0123456789ab'],
  [`/docker/${outer}/docker/${id}`, of('docker'), 'docker 0123456789ab'],
  [`/default/${id}`, of('containerd'), 'containerd 0123456789ab'],
  [`/system.slice/nerdctl-${id}.scope`, of('containerd'), 'containerd 0123456789ab'],
  [`/kubepods/pod${uid}`, pod('guaranteed'), `pod ${uid}`],
  [`/kubepods.slice/kubepods-pod${uid_}.slice`, pod('guaranteed'), `pod ${uid}`],
  [`/kubepods/besteffort/pod${uid}/${id}`, { ...of(), ...pod('besteffort') }, 'container 0123456789ab'],
  [
    `/kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-besteffort.slice/kubelet-kubepods-besteffort-pod${uid_}.slice`,
    pod('besteffort'),
    `pod ${uid}`,
  ],
  [
    `${podSlice}/cri-containerd-${id}.scope`,
    { ...of('containerd'), ...pod('burstable') },
    'containerd 0123456789ab',
  ],
  [
    `/system.slice/containerd.service/kubepods-burstable-pod${uid_}.slice:cri-containerd:${id}`,
    { ...of('containerd'), ...pod('burstable') },
    'containerd 0123456789ab',
  ],
  [`${podSlice}/crio-${id}`, { ...of('cri-o'), ...pod('burstable') }, 'cri-o 0123456789ab'],
  [`${podSlice}/crio-conmon-${id}.scope`, pod('burstable'), `crio-conmon-${id}.scope`],
  [`/libpod_parent/libpod-${id}`, of('podman'), 'podman 0123456789ab'],
  [`/machine.slice/libpod-${id}.scope/container`, of('podman'), 'container'],
  [`/machine.slice/libpod-conmon-${id}.scope`, {}, `libpod-conmon-${id}.scope`],
  ['/slurm_node1/uid_1000/job_42', { slurm: { job: '42' } }, 'slurm job 42'],
  ['/slurm/uid_0/job_42/step_0/task_3', { slurm: { job: '42', step: '0', task: '3' } }, 'task_3'],
  [
    '/system.slice/n1_slurmstepd.scope/job_7/step_batch/user/task_0',
    { slurm: { job: '7', step: 'batch', task: '0' } },
    'task_0',
  ],
  [
    '/system.slice/slurmstepd.scope/s5K1KKYAYG5D00',
    { slurm: { job: 's5K1KKYAYG5D00' } },
    'slurm job s5K1KKYAYG5D00',
  ],
  ['/system.slice/slurmstepd.scope/system', {}, 'system'],
  ['/system.slice/systemd\\x2dfsck@a:b.service', {}, 'systemd-fsck@a:b.service'],
  [`/mine/job_42/pod${uid}/${id}0`, {}, `${id}0`],
  ['/', {}, '/'],
])('%s', ([path, identity, label]) => {
  expect({ ...identifyCgroup(path), unit: undefined }).toEqual(identity);
  expect(labelCgroup(path)).toBe(label);
});

test('the unit is the innermost service or scope, as systemctl names it', () => {
  expect(identifyCgroup('/user.slice/user@1.service/app.slice/a\\x2db.scope/x').unit).toBe('a\\x2db.scope');
  expect(identifyCgroup('/system.slice')).toEqual({});
});
