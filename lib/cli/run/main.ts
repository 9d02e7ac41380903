// `run` is bundled apart as well, because loading the other commands' code would take a tenth of a short run.
import { runProgram } from '../program.js';
import { defineRun } from './define.js';

runProgram(defineRun);
