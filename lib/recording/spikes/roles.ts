// What a frame's name and file say about its part in a burst.
import { baseName } from '../../common/text.js';
import type { Frame } from '../../profile/model.js';

/** Of V8, Go and CPython. */
const COLLECTOR =
  /^v8::internal::(?:\(anonymous namespace\)::)?(?:Heap::(?:\w*Collect\w*Garbage|PerformGarbageCollection|FinalizeIncrementalMarking)|Scavenger|MarkCompactCollector|MinorMark|ConcurrentMarking|IncrementalMarking|Sweeper|PageEvacuationJob|PointersUpdatingJob)|^runtime\.(?:gcBgMarkWorker|gcAssistAlloc|bgsweep)|^gc_collect_main$/;
const POOL_WORK = /::DoThreadPoolWork\b|^uv__(?:fs|getaddrinfo|getnameinfo|random)_work$/;
const ENGINE_CALL =
  /^Builtins_\w*(?:Trampoline|Entry|Handler)|^v8::internal::(?:\(anonymous namespace\)::Invoke|Execution::|FunctionCallbackArguments::|Builtin_HandleApiCall)|::HandleApiCallHelper<|^v8::(?:Function::Call|Script::Run|Module::Evaluate|internal::(?:SourceText)?Module::)|ModuleWrap::Evaluate/;
const FORK = /^_*(?:libc_)?fork$|^(?:kernel_clone|_do_fork)$/i;
const PAGE_FAULT = /^(?:(?:asm_)?exc_page_fault|_*do_page_fault|page_fault|do_mem_abort)$/;
const SYSTEM_LIBRARY = /^(?:lib(?:c|m|dl|rt|pthread|gcc_s|stdc\+\+|c\+\+)[.-]|ld-|\[vdso\]|linux-vdso)/;

export const isCollector = ({ name }: Frame) => COLLECTOR.test(name);
/** What libuv's thread pool runs for one job. */
export const isPoolWork = ({ name }: Frame) => POOL_WORK.test(name);
/** How V8 gets from one function to the next. */
export const isEngineCall = ({ name }: Frame) => ENGINE_CALL.test(name);
export const isFork = ({ name, kind }: Frame) => kind !== 'javascript' && FORK.test(name);
export const isPageFault = ({ name, kind }: Frame) => kind === 'kernel' && PAGE_FAULT.test(name);
export const isOfNode = ({ name, kind }: Frame) => kind === 'javascript' || name.startsWith('node::');
export const isInUserMode = ({ kind }: Frame) => kind !== 'kernel' && kind !== 'mark';
export const hasSymbol = ({ name }: Frame) => !/\+0x[\da-f]+$|^\[|^0x/.test(name);
export const isInSystemLibrary = ({ kind, file = '' }: Frame) =>
  kind === 'native' && SYSTEM_LIBRARY.test(baseName(file));

/** JavaScript that is neither one of V8's builtins nor Node's own. */
export const isScript = ({ kind, file }: Frame) =>
  kind === 'javascript' && !!file && !file.startsWith('node:');
export const isOwnScript = (frame: Frame) => isScript(frame) && !frame.file?.includes('/node_modules/');
