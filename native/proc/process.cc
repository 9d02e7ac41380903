#include "proc/process.h"

#include <algorithm>
#include <ctime>

#include "os/clock.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {
namespace {

// A pid as text, on the stack.
class Digits {
 public:
  explicit Digits(pid_t pid) : length_(std::to_chars(text_, text_ + sizeof text_, pid).ptr - text_) {}
  operator std::string_view() const { return {text_, length_}; }

 private:
  char text_[12];
  size_t length_;
};

Path process_path(pid_t pid, std::string_view file) { return {"/proc/", Digits(pid), "/", file}; }

Path thread_path(pid_t pid, std::string_view thread, std::string_view file) {
  return {"/proc/", Digits(pid), "/task/", thread, "/", file};
}

bool means_gone(int error) { return error == ENOENT || error == ESRCH; }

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
  // When another thread calls exec, the old main thread can be caught dying. Its successor has the pid.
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
  int64_t pages = 0;
  for_each_entry(process_path(pid_, "task").c_str(), [&](const char* thread, bool) {
    if (pages == 0)
      pages = read_stat_once(thread_path(pid_, thread, "stat")).value_or(ProcessStat{}).rss_pages;
  });
  return pages;
}

int Process::read_io(ProcessIo& io) {
  return read_and_parse(
      io_file_, [&] { return process_path(pid_, "io"); }, parse_process_io, io);
}

int Process::read_main_thread_io(ProcessIo& io) {
  auto path = [&] { return thread_path(pid_, Digits(pid_), "io"); };
  return read_and_parse(main_thread_io_file_, path, parse_process_io, io);
}

int Process::read_children(bool all_threads, std::vector<pid_t>& children) {
  TextBuffer& buffer = thread_buffer();
  int failure = 0;
  auto collect = [&](int error) {
    if (!error) parse_children(buffer.text(), children);
    if (error && !means_gone(error)) failure = error;
  };
  // Other threads go first, because the children of one that exits pass to the main thread.
  if (all_threads) {
    int error = for_each_entry(process_path(pid_, "task").c_str(), [&](const char* thread, bool) {
      if (parse_integer<pid_t>(thread) != pid_)
        collect(buffer.read_once(thread_path(pid_, thread, "children").c_str()));
    });
    if (error) collect(error);
  }
  collect(children_file_.read(buffer, [&] { return thread_path(pid_, Digits(pid_), "children"); }));
  return failure;
}

bool kernel_lists_children() {
  static const bool lists = access("/proc/thread-self/children", F_OK) == 0;
  return lists;
}

int scan_host(std::vector<Kinship>& processes) {
  processes.clear();
  int error = for_each_entry("/proc", [&](const char* name, bool) {
    std::optional<pid_t> pid = parse_integer<pid_t>(name);
    std::optional<ProcessStat> stat = pid ? read_stat_once(process_path(*pid, "stat")) : std::nullopt;
    if (stat) processes.push_back({stat->parent, *pid});
  });
  std::sort(processes.begin(), processes.end(),
            [](auto& left, auto& right) { return left.parent < right.parent; });
  return error;
}

}  // namespace isometer
