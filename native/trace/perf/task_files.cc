#include "trace/perf/task_files.h"

#include <fcntl.h>

#include <algorithm>

#include "os/clock.h"
#include "os/files.h"
#include "os/unique_fd.h"
#include "reading/text.h"

namespace isometer {
namespace {

std::string path_of(pid_t pid, const std::string& file) {
  return "/proc/" + std::to_string(pid) + "/" + file;
}

std::string read_thread_file(pid_t pid, pid_t tid, const char* file) {
  return read_file(path_of(pid, "task/" + std::to_string(tid) + "/" + file)).value_or("");
}

// The kernel shows a status of 0 to whoever may not trace the process. It guards this link in the same way.
bool may_see_status(pid_t pid) {
  char target[64];
  return readlink(path_of(pid, "ns/user").c_str(), target, sizeof target) > 0;
}

bool was_born_after(const ProcessStat& stat, int64_t time_ns) {
  return stat.start_ticks * kNanosPerTick - now_ns(CLOCK_BOOTTIME) > time_ns - now_ns();
}

}  // namespace

bool has_own_proc() {
  char target[16];
  ssize_t length = readlink("/proc/self", target, sizeof target);
  return length > 0 && parse_integer<pid_t>({target, static_cast<size_t>(length)}) == getpid();
}

std::vector<pid_t> list_threads(pid_t pid) {
  std::vector<pid_t> threads;
  for (const std::string& name : list_directories(path_of(pid, "task"))) {
    if (std::optional<pid_t> tid = parse_integer<pid_t>(name)) threads.push_back(*tid);
  }
  return threads;
}

std::optional<ProcessStat> read_thread_stat(pid_t pid, pid_t tid) {
  return parse_process_stat(read_thread_file(pid, tid, "stat"));
}

int64_t read_thread_cpu_ns(pid_t pid, pid_t tid) {
  return parse_schedstat(read_thread_file(pid, tid, "schedstat")).value_or(Schedstat{}).run_ns;
}

int64_t read_process_cpu_ns(pid_t pid) {
  clockid_t clock;
  return clock_getcpuclockid(pid, &clock) == 0 ? now_ns(clock) : 0;
}

int64_t read_effective_uid(pid_t pid) {
  std::string status = read_file(path_of(pid, "status")).value_or("");
  std::ranges::replace(status, '\t', ' ');
  std::string_view uids = find_line(status, "Uid:");
  take_word(uids);
  return parse_integer<int64_t>(take_word(uids)).value_or(kUnknown);
}

bool is_still_alive(pid_t pid, int64_t time_ns) {
  std::optional<ProcessStat> stat = read_thread_stat(pid, pid);
  return stat && !stat->is_exiting && !was_born_after(*stat, time_ns);
}

int64_t read_zombie_status(pid_t pid, int64_t exit_ns) {
  std::optional<std::string> text = read_file(path_of(pid, "stat"));
  std::optional<ProcessStat> stat = text ? parse_process_stat(*text) : std::nullopt;
  if (!stat || !stat->is_exiting || stat->threads != 1 || was_born_after(*stat, exit_ns)) return kUnknown;

  // By their numbers in proc_pid_stat(5).
  constexpr int kStateField = 3, kExitCodeField = 52;
  std::string_view fields = std::string_view(*text).substr(text->rfind(')') + 1);
  for (int field = kStateField; field < kExitCodeField; field++) take_word(fields);
  int64_t status = parse_integer<int64_t>(take_word(fields)).value_or(kUnknown);
  return status != 0 || may_see_status(pid) ? status : kUnknown;
}

HostTicks read_host_ticks() {
  UniqueFd file(open("/proc/stat", O_RDONLY | O_CLOEXEC));
  char buffer[256];
  std::string_view text(buffer, std::max<ssize_t>(read(file.get(), buffer, sizeof buffer), 0));
  std::string_view line = find_line(text, "cpu");
  enum { kUser, kNice, kSystem, kIdle, kIowait, kIrq, kSoftirq, kSteal, kFields };
  int64_t ticks[kFields];
  for (int64_t& field : ticks) field = parse_integer<int64_t>(take_word(line)).value_or(0);
  return {ticks[kUser] + ticks[kNice] + ticks[kSystem] + ticks[kIrq] + ticks[kSoftirq] + ticks[kSteal],
          ticks[kSteal]};
}

}  // namespace isometer
