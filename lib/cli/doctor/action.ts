import { diagnose } from '../../doctor/diagnose.js';
import { prepareOutput } from '../output.js';
import type { DoctorFlags } from './define.js';
import { formatDiagnosis } from './report.js';

export async function doctorCommand({ json, cgroup, cgroupRoot }: DoctorFlags): Promise<void> {
  const write = prepareOutput('doctor', '-');
  const diagnosis = await diagnose({ cgroup, cgroupRoot });
  write(json ? `${JSON.stringify(diagnosis, null, 2)}\n` : formatDiagnosis(diagnosis));
}
