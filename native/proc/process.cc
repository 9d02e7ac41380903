#include "proc/process.h"

#include <ctime>

#include "os/clock.h"

namespace isometer {
namespace {

std::optional<ProcessStat> read_stat_once(const Path& path) {
  TextBuffer& buffer = thread_buffer();
  return buffer.read_once(path.c_str()) ? std::nullopt : parse_process_stat(buffer.text());
}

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

std::optional<int64_t> Process::cpu_clock_ns() const {
  constexpr pid_t kPidLimit = 1 << 22;
  if (pid_ <= 0 || pid_ > kPidLimit) return std::nullopt;
  // What clock_getcpuclockid gives, without the system call that it makes to check the pid.
  auto clock = static_cast<clockid_t>(~static_cast<unsigned>(pid_) << 3 | 2);
  timespec used{};
  if (clock_gettime(clock, &used) != 0) return std::nullopt;
  return used.tv_sec * kNanosPerSecond + used.tv_nsec;
}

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
  if (stat.state == 'Z' && stat.live_threads() > 0) stat.rss_pages = rss_pages_of_any_thread();
  return 0;
}

// A main thread that has exited no longer shows the memory of the rest.
int64_t Process::rss_pages_of_any_thread() const {
  std::vector<pid_t> threads;
  list_threads(pid_, threads);
  for (pid_t thread : threads) {
    int64_t pages = read_stat_once(thread_path(pid_, thread, "stat")).value_or(ProcessStat{}).rss_pages;
    if (pages > 0) return pages;
  }
  return 0;
}

int Process::read_io(ProcessIo& io) {
  return read_and_parse(
      io_file_, [&] { return process_path(pid_, "io"); }, parse_process_io, io);
}

int Process::read_main_thread_io(ProcessIo& io) {
  auto path = [&] { return thread_path(pid_, pid_, "io"); };
  return read_and_parse(main_thread_io_file_, path, parse_process_io, io);
}

// Not kept open, because a descriptor stays with the memory that the process had before an exec.
int Process::read_pss(int64_t& bytes) const {
  TextBuffer& buffer = thread_buffer();
  int error = buffer.read_once(process_path(pid_, "smaps_rollup").c_str());
  if (error) return error == ENOENT && !cpu_clock_ns() ? ESRCH : error;
  std::optional<int64_t> parsed = parse_pss_bytes(buffer.text());
  bytes = parsed.value_or(0);
  return parsed ? 0 : EBADMSG;
}

int take_sample(Process& process, int64_t clock_ns, IoScope io_scope, ProcessSample& sample) {
  // A clock that went back belongs to a new process, even one started in the same tick as the old.
  if (clock_ns < sample.clock_ns) return ESRCH;
  ProcessSample next = sample;
  next.clock_ns = clock_ns;
  if (io_scope != IoScope::kNone) next.io_error = read_io(process, io_scope, next.io);
  // The stat file is read last, because it fails if the pid was reused while the rest was read.
  if (int error = process.read_stat(next.stat)) return error;
  sample = next;
  return 0;
}

}  // namespace isometer
