#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>

#include "os/unique_fd.h"
#include "profile/address_space.h"
#include "symbols/perf_map.h"

namespace isometer {

// A process's root directory. It is kept open, since a short process has gone before its samples are unwound.
struct RootDirectory {
  UniqueFd descriptor;
  bool is_ours;
};

// What each event had counted at its last sample, by the event's id.
using EventCounts = std::unordered_map<uint64_t, uint64_t>;

struct SampledThread {
  std::string name = {};
  // It has every event that has sampled the thread.
  EventCounts counts = {};
  // When it exited. It can still be sampled for a while, as it frees its memory.
  int64_t exit_ns = 0;
};

// A process as it was at the time of the record that was taken last.
struct SampledProcess {
  pid_t pid = 0;
  // The root of the tree that it was found in, or 0.
  pid_t root_pid = 0;
  std::string name = {};
  std::unordered_map<pid_t, SampledThread> threads = {};
  AddressSpace mappings = {};
  // Its fork or its last exec.
  int64_t start_ns = 0;
  int64_t seen_ns = 0;
  bool has_called_exec = false;
  bool has_main_thread_exited = false;

  // These come from /proc at its first sample. If it has gone by then, its parent's stand.
  bool was_inspected = false;
  std::shared_ptr<RootDirectory> root = nullptr;
  std::string cgroup = {};
  // Its pid in its own namespace.
  pid_t inner_pid = 0;
  std::optional<uid_t> uid = {};

  // A fork has its parent's until it writes its own.
  std::shared_ptr<PerfMap> perf_map = nullptr;
  bool has_own_perf_map = false;
  // The last batch of records for which the map was brought up to date.
  uint64_t perf_map_batch = 0;
};

// The execs that have been drained from the rings, and may not have been taken yet. Any thread may use it.
class RecentExecs {
 public:
  void add(pid_t pid, int64_t time_ns);
  bool has_one_after(pid_t pid, int64_t time_ns);
  void forget_before(int64_t time_ns);

 private:
  std::mutex mutex_;
  std::unordered_map<pid_t, int64_t> times_;
};

// Keeps the names and mappings of the sampled processes, from records in order of time. A process that is
// older than the records is read from /proc when it is first met.
class SampledTasks {
 public:
  SampledTasks(std::shared_ptr<RecentExecs> execs, bool reads_cgroups)
      : execs_(std::move(execs)), reads_cgroups_(reads_cgroups) {}

  // `time_ns` is on our clock, and `kernel_time_ns` the same moment as the kernel's records give it.
  struct Moment {
    int64_t time_ns;
    int64_t kernel_time_ns;
  };

  SampledProcess& process_of(pid_t pid, Moment moment);
  SampledThread& thread_of(SampledProcess& process, pid_t tid);
  void inspect(SampledProcess& process);

  // A thread that calls exec ends the others, and takes the main thread's id. Call this when that id is heard
  // of.
  static void replace_ended_main_thread(SampledProcess& process);

  void apply(const TaskRecord& record, int64_t time_ns);

  // Records have been lost, so this reads again what /proc has.
  void reload(int64_t time_ns);

  // Forgets the processes and threads that ended some time ago.
  void forget_ended(int64_t time_ns);

  // Whether a thread's own events have ended at an exec, as they do if the program is set-uid or unreadable.
  bool has_met_privileged_program() const { return has_met_privileged_program_; }

 private:
  void load(SampledProcess& process, int64_t time_ns);
  std::shared_ptr<RootDirectory> open_root(pid_t pid);

  const std::shared_ptr<RecentExecs> execs_;
  const bool reads_cgroups_;
  bool has_met_privileged_program_ = false;
  std::unordered_map<pid_t, SampledProcess> processes_;
  // By the mount namespace, and the directory's device and inode.
  std::map<std::tuple<ino_t, dev_t, ino_t>, std::weak_ptr<RootDirectory>> roots_;
};

}  // namespace isometer
