// A scheduler written with the mesos-framework package. It prints what it sees, a line each.
const { Scheduler, Mesos } = require('mesos-framework');

const [port, directory, user] = process.argv.slice(2);
const commandInfo = new (Mesos.getMesos().CommandInfo)(
  null,
  null,
  true,
  `echo ran > ${directory}/proof`,
  null,
  null,
);
const scheduler = new Scheduler({
  masterUrl: '127.0.0.1',
  port,
  user,
  frameworkName: 'peer',
  logging: { path: directory, fileName: 'peer.log', level: 'error' },
  tasks: { job: { instances: 1, commandInfo, resources: { cpus: 0.5, mem: 64, disk: 0, ports: 1 } } },
});
let state;
scheduler.on('error', (error) => state === 'TASK_FINISHED' || console.log(`error ${JSON.stringify(error)}`));
scheduler.on('ready', () => scheduler.subscribe());
scheduler.on('update', ({ status }) => {
  state = status.state;
  console.log(state);
  if (state === 'TASK_FINISHED') scheduler.once('sent_acknowledge', () => scheduler.teardown());
});
scheduler.on('sent_teardown', () => process.exit(0));
