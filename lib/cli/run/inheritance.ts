export { rawWords } from '../arguments.js';
