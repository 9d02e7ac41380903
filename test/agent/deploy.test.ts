import { spawnSync } from 'node:child_process';
import { generateKeyPairSync } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { request } from 'node:https';
import { createServer } from 'node:net';
import { text } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { parse } from 'yaml';
import { RUNTIME_FILES } from '../../lib/collector/descriptions.js';
import { startAgent } from '../support/agent.js';
import { scratchDirectory } from '../support/containers.js';
import { eventually } from '../support/machine.js';
import { need } from '../support/needs.js';
import { startProcess } from '../support/node-process.js';
import { projectRoot } from '../support/programs.js';

const DAEMON_SET = readFileSync(`${projectRoot}/deploy/daemonset.yaml`, 'utf8');

async function freePorts(count) {
  const servers = Array.from({ length: count }, () => createServer().listen(0, '127.0.0.1'));
  await Promise.all(servers.map((server) => once(server, 'listening')));
  const ports = servers.map((server) => server.address().port);
  await Promise.all(servers.map((server) => once(server.close(), 'close')));
  return ports;
}

test('systemd finds no fault in the unit', (context) => {
  need(context, 'program:systemd-analyze');
  const analyze = (...args) => spawnSync('systemd-analyze', args, { encoding: 'utf8' });
  const knowsSubgroups = Number(/\d+/.exec(analyze('--version').stdout)[0]) >= 254;
  const { status, stderr } = analyze('verify', `${projectRoot}/deploy/isometer-agent.service`);
  const faults = stderr
    .split('\n')
    .filter((line) => line.includes('isometer') && (knowsSubgroups || !line.includes('DelegateSubgroup')));
  expect({ status, faults }).toEqual({ status: 0, faults: [] });
});

test("the agent starts with the DaemonSet's arguments, and answers its probe", async () => {
  const [{ args, readinessProbe }] = parse(DAEMON_SET).spec.template.spec.containers;
  const agent = await startAgent({ args: args.filter((arg) => !/^--(ip|port|work-dir)=/.test(arg)) });
  const probe = { tcp: true, headers: { Host: '10.244.0.7:5051' } };
  expect((await agent.request(readinessProbe.httpGet.path, probe)).status).toBe(200);
});

test('the DaemonSet mounts, read-only and where they are on the host, the files that name containers', () => {
  const { containers, volumes } = parse(DAEMON_SET).spec.template.spec;
  const mounted = containers[0].volumeMounts.filter(
    ({ name, mountPath, readOnly }) =>
      readOnly && volumes.find((each) => each.name === name).hostPath?.path === mountPath,
  );
  for (const [place] of RUNTIME_FILES)
    expect(
      mounted.filter(({ mountPath }) => `/${place('ID')}`.startsWith(`${mountPath}/`)),
      place('ID'),
    ).toHaveLength(1);
});

test("Kubernetes's API server accepts the DaemonSet", async (context) => {
  need(context, 'program:kube-apiserver', 'program:etcd');
  const cwd = scratchDirectory();
  const [port, ...etcdPorts] = await freePorts(3);
  const [client, peer] = etcdPorts.map((each) => `http://127.0.0.1:${each}`);
  writeFileSync(
    `${cwd}/key`,
    generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ type: 'sec1', format: 'pem' }),
  );
  writeFileSync(`${cwd}/tokens`, 'test,test,test,system:masters\n');
  const start = (line) => startProcess(line.split(/\s+/), { cwd });
  start(
    `etcd --listen-client-urls=${client} --advertise-client-urls=${client} --listen-peer-urls=${peer} --unsafe-no-fsync`,
  );
  start(`kube-apiserver --etcd-servers=${client} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port=${port}
    --endpoint-reconciler-type=none --cert-dir=. --token-auth-file=tokens --allow-privileged --service-account-issuer=test
    --service-account-key-file=key --service-account-signing-key-file=key --service-cluster-ip-range=10.0.0.0/24`);
  const submit = async (manifest) => {
    const url = `https://127.0.0.1:${port}/apis/apps/v1/namespaces/kube-system/daemonsets?dryRun=All&fieldValidation=Strict`;
    const headers = { Authorization: 'Bearer test', 'Content-Type': 'application/yaml' };
    const sent = request(url, {
      method: 'POST',
      headers,
      agent: false,
      ca: readFileSync(`${cwd}/apiserver.crt`),
    });
    const [response] = await once(sent.end(manifest), 'response');
    return { status: response.statusCode, text: await text(response) };
  };
  const onceUp = () =>
    submit(DAEMON_SET).then(
      (reply) => ![404, 503].includes(reply.status) && reply,
      () => false,
    );

  expect(await eventually(onceUp, 60_000)).toMatchObject({ status: 201 });
  expect(await submit(DAEMON_SET.replace('hostPID', 'hostPid'))).toMatchObject({ status: 400 });
});
