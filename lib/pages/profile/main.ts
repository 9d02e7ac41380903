// A recording's page with its profile. It is a bundle of its own, so that pages without one stay small.
import { page } from '../recording/main.js';
import { mountProfile } from './mount.js';

if (page.data.profile) await mountProfile(page.charts.underCpuChart, page.data.profile, page);
