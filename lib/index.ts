export { type ErrorCode, IsometerError } from './common/errors.js';
