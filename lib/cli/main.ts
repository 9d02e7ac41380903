import { defineAgent } from './agent/define.js';
import { defineBench } from './bench/define.js';
import { defineDoctor } from './doctor/define.js';
import { runProgram } from './program.js';
import { defineRecord } from './record/define.js';
import { defineReport } from './report/define.js';
import { defineRun } from './run/define.js';
import { defineSubmit } from './submit/define.js';
import { defineTop } from './top/define.js';
import { defineVolume } from './volume/define.js';

// Each command's definition is light, and imports what does the work only when it is chosen.
runProgram(
  defineRun,
  defineBench,
  defineTop,
  defineDoctor,
  defineRecord,
  defineReport,
  defineAgent,
  defineSubmit,
  defineVolume,
);
