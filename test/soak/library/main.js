// The program that embeds the library. It starts and stops when its parent says so.
import { once } from 'node:events';
import { stat } from 'node:fs/promises';
import { repeatUntil } from '../rounds.js';
import { openBroker } from './broker.js';
import { openContainers } from './containers.js';
import { openMonitoring } from './monitoring.js';
import { runs } from './runs.js';
import { workers } from './workers.js';

// Node starts its thread pool on first use, and keeps it.
await stat('.');
process.send('ready');
const [setting] = await once(process, 'message');
const stop = new AbortController();
process.on('message', () => stop.abort()).on('disconnect', () => process.exit());

const containers = await openContainers(setting);
const parts = [await openMonitoring(containers.owner), containers, await openBroker(setting)];
const activities = [...runs(setting), ...workers, ...parts.flatMap((part) => part.activities)];
process.send(activities.map(({ name }) => name));
await repeatUntil(stop.signal, activities, (round) => process.send({ round }));
for (const part of parts) await part.close();
process.send('closed');
