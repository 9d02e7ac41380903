#pragma once

#include <sys/types.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

// What the registry of processes asks of the kernel's events. The feeds live in a library of their own, with
// its own C++ runtime, so only plain data and virtual calls cross this interface, and no exception does.
// Pids are those of our own pid namespace. Times are on our own monotonic clock.
namespace isometer {

// A figure that the feed does not have.
constexpr int64_t kUnknown = -1;

// Longer command lines are cut here.
constexpr size_t kMostArgumentBytes = 16384;

// What a process has used so far. Each figure covers all its threads, past and present, and none of its
// children, unless it says so.
struct ProcessUse {
  int64_t cpu_ns = kUnknown;
  // The kernel samples these two at its ticks, so they only say in what proportion to divide `cpu_ns`.
  int64_t user_ns = kUnknown;
  int64_t system_ns = kUnknown;
  int64_t minor_faults = kUnknown;
  int64_t major_faults = kUnknown;
  int64_t read_bytes = kUnknown;
  int64_t write_bytes = kUnknown;
  // The most that it has held itself. What its parent held when it forked does not count once it calls exec.
  int64_t peak_rss_bytes = kUnknown;

  // These are of the children that it has reaped, and theirs.
  int64_t reaped_user_ns = kUnknown;
  int64_t reaped_system_ns = kUnknown;
  int64_t reaped_minor_faults = kUnknown;
  int64_t reaped_major_faults = kUnknown;
  int64_t reaped_read_bytes = kUnknown;
  int64_t reaped_write_bytes = kUnknown;
};

// Something that happened to a process. Threads that start and end are not events.
struct ProcessEvent {
  enum Kind {
    kFork,
    kExec,
    // Its main thread took another name without an exec.
    kRename,
    // Its last thread has ended. perf says the same of a process that runs a set-user-ID program and lives
    // on.
    kExit,
    // It has been reaped and freed, and `use.cpu_ns` is final. Only a feed with `reports_release` gives this.
    kRelease,
  };

  Kind kind = kFork;
  int64_t time_ns = 0;
  pid_t pid = 0;
  // For kFork and kExit: its parent at that moment, or 0.
  pid_t parent = 0;
  // The effective user.
  int64_t uid = kUnknown;
  // Ends in a zero byte. It is empty if the event does not say.
  std::array<char, 16> name{};
  // As in /proc/PID/cmdline, and valid only during the call. It is empty if they were not read. kExec has
  // them, and kExit may: those read too late for the kExec, or the title of one that never called exec.
  std::string_view arguments = {};
  bool are_arguments_cut = false;
  // For kExit: the status as wait(2) gives it.
  int64_t wait_status = kUnknown;
  // For kExit and kRelease. No figure may be higher than the truth.
  ProcessUse use = {};
};

// A living process or a zombie, as the kernel has it now.
struct ProcessReading {
  pid_t pid = 0;
  pid_t parent = 0;
  uid_t uid = 0;
  // Those that have not exited.
  int64_t threads = 0;
  // Without what each CPU has yet to add, so it shows that memory changed, and not what it is.
  int64_t rough_rss_pages = 0;
  ProcessUse use = {};
  // As /proc/PID/stat counts threads, which is with a main thread that has exited.
  int64_t tasks = 0;
};

// One thread at a time. Destroying it removes everything that it put in the kernel.
class ProcessFeed {
 public:
  class Listener {
   public:
    virtual void on_event(const ProcessEvent& event) = 0;
    virtual void on_reading(const ProcessReading& reading) = 0;

   protected:
    ~Listener() = default;
  };

  virtual ~ProcessFeed() = default;

  // Whether each kExit has exact I/O, peak memory and status, and is followed by a kRelease. A few may never
  // come.
  virtual bool reports_release() const = 0;

  // Reports on this process from now on, with all its threads and all that it forks. The kernel has been told
  // by the time it returns. Following a process twice counts nothing twice. Returns 0 or an errno: ESRCH if
  // it has gone. A feed that follows the host has to be told of the older processes too.
  virtual int follow(pid_t pid) = 0;

  // Gives, in order of time, every event that happened before this call and has not been given yet. Returns
  // how many records have been lost since the feed was opened.
  virtual uint64_t take_events(Listener& listener) = 0;

  // Gives each followed process whose CPU time or memory has changed since it was last given, or that has
  // never been. It may notice a sleeper's loss of memory some calls late. Returns false if the feed cannot
  // do this, or could not do it for every process this time. The first call takes some milliseconds.
  virtual bool take_readings(Listener& listener) = 0;
};

struct ProcessFeedOptions {
  enum Kind { kBpf, kPerf };

  Kind kind = kBpf;
  // Every process that is born in our pid namespace is followed, and not only the descendants of `follow`.
  bool follows_host = false;
  bool reads_arguments = false;
};

// Why a feed could not be opened.
struct FeedFailure {
  int error = 0;
  // A literal that names the call or the file that failed, as in "bpf" or "/sys/kernel/btf/vmlinux".
  const char* what = "";
};

}  // namespace isometer

// An entry point of isometer-trace.so. It returns null and sets `failure`, or a feed that the caller deletes.
extern "C" __attribute__((visibility("default"))) isometer::ProcessFeed* isometer_open_process_feed(
    const isometer::ProcessFeedOptions& options, isometer::FeedFailure& failure);
