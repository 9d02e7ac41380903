import { enterDelegatedScope } from '../../cgroup/systemd-scope.js';
import { diagnose } from '../../doctor/diagnose.js';
import { prepareOutput } from '../output.js';
import { formatDiagnosis } from './report.js';

export interface DoctorFlags {
  json?: boolean;
  cgroupRoot?: string;
  cgroup: boolean;
}

export async function doctorCommand({ json, cgroup, cgroupRoot }: DoctorFlags): Promise<void> {
  const write = prepareOutput('doctor', '-');
  // It goes where a run with a limit would.
  await enterDelegatedScope({ cgroup, cgroupRoot }, [{ pids: 64 }]);
  const diagnosis = await diagnose({ cgroup, cgroupRoot });
  write(json ? `${JSON.stringify(diagnosis, null, 2)}\n` : formatDiagnosis(diagnosis));
}
