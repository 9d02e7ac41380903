// The agent is bundled apart, so that it holds no other command's code in memory, and they do not load its.
import { allOptions } from '../../agent/config/load.js';
import { FEATURES } from '../../agent/features.js';
import { runProgram } from '../program.js';
import { agentCommand } from './action.js';
import { defineAgent } from './define.js';
import { addFlags } from './flags.js';

runProgram((program) => {
  const command = defineAgent(program);
  const flags = addFlags(command, allOptions(FEATURES));
  command.action(() => agentCommand(flags));
});
