#pragma once

#include <algorithm>
#include <array>
#include <memory>
#include <string>

#include "proc/process.h"
#include "proc/process_feed.h"

namespace isometer {

// The counters that a process hands to its parent when it is reaped.
enum Counter {
  kCpuNanos,
  kUserNanos,
  kSystemNanos,
  kBytesRead,
  kBytesWritten,
  kMinorFaultCount,
  kMajorFaultCount,
  kCounterCount
};

struct Counts : std::array<int64_t, kCounterCount> {
  template <typename Combine>
  Counts with(const Counts& other, Combine combine) const {
    Counts result;
    std::ranges::transform(*this, other, result.begin(), combine);
    return result;
  }
  Counts operator+(const Counts& other) const { return with(other, std::plus()); }
  Counts operator-(const Counts& other) const { return with(other, std::minus()); }
  Counts& operator+=(const Counts& other) { return *this = *this + other; }
  Counts& operator-=(const Counts& other) { return *this = *this - other; }
  Counts at_least(const Counts& other) const { return with(other, std::ranges::max); }
  Counts at_most(const Counts& other) const { return with(other, std::ranges::min); }
  // By how much each counter is above the other's, or 0.
  Counts beyond(const Counts& other) const { return at_least(other) - other; }
  bool any() const { return *this != Counts{}; }
};

// What a process's stat and io files say of the children that it has reaped, given the I/O that is its own.
Counts reaped_counts(const ProcessSample& sample, const Counts& own);

// What the process table shows of a process besides its use.
struct Identity {
  // As in /proc/PID/cmdline. A child shares its parent's until it calls exec. Null if they are not known.
  std::shared_ptr<const std::string> arguments;
  bool are_arguments_cut = false;
  // The kernel gave them at the exec, so a title that the process sets later does not replace them.
  bool are_arguments_from_exec = false;
  int64_t uid = kUnknown;
  int64_t due_ns = 0;
  // Goes up whenever the name, the arguments or the user change.
  uint32_t version = 0;

  // Has it read from /proc at the next chance.
  void doubt() {
    are_arguments_from_exec = false;
    due_ns = 0;
  }
};

// One process of a registry, whether it was found in /proc or in the kernel's events.
struct Member {
  explicit Member(pid_t pid) : process(pid) {}

  pid_t pid() const { return process.pid(); }
  // Whether anything has told its CPU time yet.
  bool has_cpu() const { return was_polled || own[kCpuNanos] > 0; }
  int64_t live_threads() const { return end_ns ? 0 : sample.stat.live_threads(); }

  // Each of these can only raise its counters. `threads_io` is the I/O of its living threads, if that was
  // read.
  void take(const ProcessSample& latest, const ProcessIo& threads_io);
  void take(const ProcessUse& use);

  void set_name(const std::array<char, 16>& name);
  void set_arguments(std::string_view arguments, bool are_cut);
  void set_uid(int64_t uid);
  // These three read /proc, and leave what they cannot read as it was.
  void read_arguments();
  void read_user();
  void read_peak();
  void raise_peak(int64_t rss_bytes);

  // Polling reads this much of every member, and seldom more: the fields from here to the start of `process`.
  static constexpr size_t kPolledBytes = 256;
  // As last read from /proc. Events keep its name and its parent up to date.
  ProcessSample sample;
  int64_t refresh_due_ns = 0;
  // When its last thread ended, or was first seen to have. 0 while it lives.
  int64_t end_ns = 0;
  // Its parent now, or null if that is not a member. The kernel adds its totals to that one's when it is
  // reaped.
  Member* parent = nullptr;
  // The feed reports on it, and on what it forks.
  bool is_followed = false;
  // Its files must be read at the next chance, even if its CPU clock stands still.
  bool must_poll = true;
  bool was_polled = false;
  bool may_have_new_children = false;
  bool has_had_children = false;
  // It is on the registry's list of those that this reading has changed.
  bool is_changed = false;
  Process process;

  // Its number in the registry, from 1, and those of the process that started it.
  uint64_t id = 0;
  uint64_t first_parent_id = 0;
  pid_t first_parent_pid = 0;
  // On the monotonic clock. A fork that is no later than `found_ns` is this process's own.
  int64_t start_ns = 0;
  int64_t found_ns = 0;
  // When the feed last said that it called exec.
  int64_t exec_ns = 0;
  int64_t wait_status = kUnknown;
  Identity identity;

  // It has been reaped, or has left the cgroup.
  bool is_gone = false;
  bool has_left = false;
  bool awaits_release = false;
  // Nothing more will be learned of it, and this is its last reading.
  bool is_final = false;
  // Whether each figure was last read after the process had ended.
  bool has_exact_cpu = false;
  bool has_exact_io = false;
  bool has_exact_peak = false;
  bool has_io = false;
  // The feed has said what it reaped, which /proc rounds down to ticks.
  bool has_exact_reaped = false;
  // The members whose `parent` it is, and those of them that are not gone. A final member is nobody's child.
  int children = 0;
  int present_children = 0;
  // For how many readings in a row its cgroup has not listed it.
  int times_unlisted = 0;

  // What it used itself, and what the kernel says that it has reaped.
  Counts own{};
  Counts reaped{};
  // The ledger keeps the rest. `explained` is what has been counted of its reaped descendants, either as
  // their own or as `unseen`. `handed_up` is what its parent has been told to expect of it.
  Counts explained{};
  Counts unseen{};
  Counts handed_up{};
  bool was_handed_up = false;
  // A descendant has left the cgroup, so what it reaps may have been used elsewhere.
  bool has_descendant_outside = false;

  // As last read. A zombie has none, and a process gives its memory up a moment before it becomes one.
  std::optional<int64_t> rss_pages;
  int rss_error = 0;
  bool rss_is_stale = true;
  int64_t rough_rss_pages = kUnknown;
  // The most that /proc has shown since its first exec, and the feed's latest peak. The kernel counts pages
  // in batches, so either can be the higher.
  int64_t peak_rss_bytes = kUnknown;
  int64_t fed_peak_rss_bytes = kUnknown;
  // An earlier member has the same address space, and its memory is counted there.
  bool shares_memory = false;
  // It has been read since its threads last were.
  bool threads_are_stale = false;

 private:
  void take_io(Counter counter, int64_t at_least_own, int64_t all);
};

}  // namespace isometer
