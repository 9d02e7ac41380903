#include "proc/process.h"

namespace isometer {
namespace {

template <typename Value, typename MakePath>
int read_and_parse(KernelFile& file, MakePath make_path, std::optional<Value> (*parse)(std::string_view),
                   Value& value) {
  TextBuffer& buffer = thread_buffer();
  if (int error = file.read(buffer, make_path)) return error;
  std::optional<Value> parsed = parse(buffer.text());
  if (!parsed) return EBADMSG;
  value = *parsed;
  return 0;
}

// A thread that has given up its memory shows sizes of zero.
int read_statm(KernelFile& file, pid_t thread, ProcessMemory& memory) {
  int error = read_and_parse(
      file, [&] { return process_path(thread, "statm"); }, parse_process_memory, memory);
  return means_gone(error) || (!error && memory.virtual_pages == 0) ? ESRCH : error;
}

int read_statm_once(pid_t thread, ProcessMemory& memory) {
  KernelFile file;
  return read_statm(file, thread, memory);
}

int read_io(Process& process, IoScope scope, ProcessIo& io) {
  ProcessIo all;
  ProcessIo own;
  int error = process.read_io(all);
  if (!error && scope == IoScope::kReapedOnly) error = process.read_main_thread_io(own);
  if (!error) io = {all.read_bytes - own.read_bytes, all.write_bytes - own.write_bytes};
  return error;
}

}  // namespace

// With hidepid, another user's process is missing from /proc though it exists.
int Process::classify(int error) const {
  if (error != ENOENT) return error;
  return cpu_clock_ns() ? EACCES : ESRCH;
}

int Process::pin() { return classify(stat_file_.pin(process_path(pid_, "stat"))); }

int Process::read_stat(ProcessStat& stat) {
  auto path = [&] { return process_path(pid_, "stat"); };
  int error = read_and_parse(stat_file_, path, parse_process_stat, stat);
  // When another thread calls exec, the old main thread dies and that thread takes over the pid. A read in
  // between shows a dead process, so it is repeated.
  if (!error && stat.is_being_reaped()) error = read_and_parse(stat_file_, path, parse_process_stat, stat);
  if (error) return classify(error);
  // An open file stays with its process, but one that is reopened follows the pid.
  if (!start_ticks_) start_ticks_ = stat.start_ticks;
  if (stat.start_ticks != *start_ticks_) return ESRCH;
  has_other_threads_ = stat.threads > 1;
  main_thread_is_exiting_ = stat.is_exiting || stat.state == 'Z';
  return 0;
}

// Once the main thread has exited, /proc/PID shows no memory and only root may open its io file. The
// directory /proc/TID of a living thread still describes the whole process. `error` is what the main thread
// gave.
template <typename Read>
int Process::read_through_other_threads(int error, Read read) const {
  if (!has_other_threads_) return error;
  std::vector<pid_t> threads;
  if (int failure = list_threads(pid_, threads)) return means_gone(failure) ? error : failure;
  for (pid_t thread : threads) {
    int result = thread == pid_ ? error : read(thread);
    if (result != error && !means_gone(result)) return result;
  }
  return error;
}

int Process::read_memory(ProcessMemory& memory) {
  int error = read_statm(statm_file_, pid_, memory);
  if (error != ESRCH) return error;
  return read_through_other_threads(error, [&](pid_t thread) { return read_statm_once(thread, memory); });
}

pid_t Process::thread_with_memory() const {
  pid_t found = pid_;
  if (!main_thread_is_exiting_) return found;
  read_through_other_threads(ESRCH, [&](pid_t thread) {
    ProcessMemory memory;
    int error = read_statm_once(thread, memory);
    if (!error) found = thread;
    return error;
  });
  return found;
}

int Process::read_io(ProcessIo& io) {
  auto read = [&](KernelFile& file, pid_t thread) {
    return read_and_parse(
        file, [&] { return process_path(thread, "io"); }, parse_process_io, io);
  };
  int error = read(io_file_, pid_);
  if (error != EACCES || !main_thread_is_exiting_) return error;
  return read_through_other_threads(error, [&](pid_t thread) {
    KernelFile file;
    return read(file, thread);
  });
}

int Process::read_main_thread_io(ProcessIo& io) {
  auto path = [&] { return thread_path(pid_, pid_, "io"); };
  return read_and_parse(main_thread_io_file_, path, parse_process_io, io);
}

ProcessIo Process::read_threads_io() {
  ProcessIo sum;
  std::vector<pid_t> threads;
  if (!has_other_threads_ || list_threads(pid_, threads) != 0) read_main_thread_io(sum);
  for (pid_t thread : threads) {
    KernelFile file;
    ProcessIo io;
    read_and_parse(
        file, [&] { return thread_path(pid_, thread, "io"); }, parse_process_io, io);
    sum = {sum.read_bytes + io.read_bytes, sum.write_bytes + io.write_bytes};
  }
  return sum;
}

// Not kept open, because a descriptor stays with the memory that the process had before an exec.
int Process::read_pss(int64_t& bytes) const {
  auto read = [&](pid_t thread) {
    TextBuffer& buffer = thread_buffer();
    if (int error = buffer.read_once(process_path(thread, "smaps_rollup").c_str())) return error;
    std::optional<int64_t> parsed = parse_pss_bytes(buffer.text());
    bytes = parsed.value_or(0);
    return parsed ? 0 : EBADMSG;
  };
  int error = read(pid_);
  if (error == ESRCH) return read_through_other_threads(error, read);
  return error == ENOENT && !cpu_clock_ns() ? ESRCH : error;
}

int take_sample(Process& process, int64_t clock_ns, IoScope io_scope, ProcessSample& sample) {
  // A clock that went back belongs to a new process, even one started in the same tick as the old.
  if (clock_ns < sample.clock_ns) return ESRCH;
  ProcessSample next = sample;
  next.clock_ns = clock_ns;
  if (io_scope != IoScope::kNone) next.io_error = read_io(process, io_scope, next.io);
  // The stat file is read last, because it fails if the pid was reused while the rest was read.
  if (int error = process.read_stat(next.stat)) return error;
  // Only now is it known that the main thread has exited, and that another must be asked.
  if (next.io_error == EACCES && next.stat.is_exiting && next.stat.threads > 1) {
    next.io_error = read_io(process, io_scope, next.io);
  }
  sample = next;
  return 0;
}

}  // namespace isometer
