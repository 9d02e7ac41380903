#pragma once

#include <list>
#include <unordered_map>
#include <vector>

#include "os/clock.h"
#include "proc/address_spaces.h"
#include "proc/child_finder.h"
#include "proc/ledger.h"

namespace isometer {

struct RegistryOptions {
  // Its members are the process `root` and its descendants, or else the processes of `cgroup` and of the
  // cgroups beneath it, or with neither every process that /proc shows.
  pid_t root = 0;
  std::string cgroup = {};
  // The root is a subreaper that is not part of the workload: only what it has reaped counts.
  bool root_is_launcher = false;
  // If false, only the root is a member.
  bool follows_children = true;

  bool reads_io = false;
  bool reads_rss = false;
  // Whether to find out which members share an address space.
  bool compares_memory = false;
  // Each member's user, and its own I/O apart from its children's.
  bool reads_details = false;
  bool reads_arguments = false;
  bool reads_peaks = false;

  // With BPF, the files of a process are not read until it is this old, and it has no memory until then.
  int64_t newborn_ns = 0;
  // The feed is asked for readings only once this many processes have been read from /proc.
  int64_t samples_before_readings = 0;
  // While a process's CPU clock stands still, its files are read only this often.
  int64_t idle_refresh_ns = 5 * kNanosPerSecond;
  bool scans_host = !kernel_lists_children();
};

// The one account of a set of processes. It learns of them by polling /proc, or from a feed of the kernel's
// events, and polls only for what the feed does not give. A tree's totals and the process table are views of
// it, which look only at the members that each reading changed. One thread at a time.
class ProcessRegistry : private ProcessFeed::Listener {
 public:
  // Opens one file at most and reads none, so it cannot block.
  explicit ProcessRegistry(RegistryOptions options);
  ProcessRegistry(const ProcessRegistry&) = delete;
  virtual ~ProcessRegistry() { close(); }

  const RegistryOptions& options() const { return options_; }

  // Takes a feed, before the first reading or between any two.
  void use(std::unique_ptr<ProcessFeed> feed);
  const ProcessFeed* feed() const { return feed_.get(); }

  // Closes the feed and every file, and does not block. Nothing may be called after it.
  void close();

  // What is wanted of the members' threads, and their totals.
  ThreadTally& thread_tally() { return thread_tally_; }

  // Makes a reading. Returns 0, or the errno for which the root cannot be read: ESRCH if it has gone.
  int read();

  // What is known of the latest reading.
  struct Pass {
    int64_t now_ns = 0;
    // That of the reading before, or 0.
    int64_t previous_ns = 0;
    Reason failure;
    Reason threads_failure;
    // The last reading is old enough that a process whose CPU clock has not moved has not run.
    bool trusts_clocks = false;
    // The feed is new or has lost records, so /proc is searched as if there were none.
    bool distrusts_feed = false;
    // The feed has said which of the members that it follows have changed.
    bool has_readings = false;
    bool saw_exit = false;
    Ledger::Conditions conditions;
  };
  const Pass& pass() const { return pass_; }

  // The members that the latest reading found, changed or lost. They are valid until the next.
  const std::vector<Member*>& changed() const { return changed_; }
  // Those that are not gone. Ancestors come before their descendants.
  std::list<Member>& members() { return members_; }
  // Those that are gone. Each stays while an exact figure may yet come, or another member points to it.
  const std::list<Member>& departed() const { return departed_; }
  // Null once it has gone.
  const Member* root() const { return root_; }
  bool is_launcher(const Member& member) const { return options_.root_is_launcher && member.id == 1; }
  uint64_t lost_records() const { return lost_records_; }

 private:
  using Place = std::list<Member>::iterator;

  // registry.cc keeps the members.
  Member* find(pid_t pid);
  Member& admit(std::list<Member>& from, pid_t parent);
  void note_change(Member& member);
  void set_parent(Member& member, pid_t pid);
  void note_end(Member& member, int64_t time_ns);
  void depart(Member& member);
  void forget_departed();
  void finish_departed();
  void read_the_rest(Member& member);
  void refresh_threads(Member& member);

  // registry_polling.cc reads them from /proc.
  IoScope io_scope(const Member& member) const;
  bool needs_polling(const Member& member) const;
  bool is_unchanged(const Member& member, int64_t clock_ns) const;
  int read_sample(Member& member, int64_t clock_ns, ProcessSample& sample);
  void take_sample(Member& member, const ProcessSample& sample);
  int poll(Member& member);
  void poll_or_depart(Member& member);
  void poll_members();
  std::optional<Counts> read_reaped(Member& member);

  // registry_search.cc finds new ones in /proc.
  bool adopt_candidates();
  void expect_children(Member* member);
  bool expect_recent_births();
  void search_tree();
  void search_cgroup();
  void search_host();

  // registry_events.cc learns of them from the feed.
  void on_event(const ProcessEvent& event) override;
  void on_reading(const ProcessReading& reading) override { readings_.push_back(reading); }
  void on_fork(const ProcessEvent& event);
  void on_exit(Member& member, const ProcessEvent& event);
  void take_events();
  void apply_readings();
  void check_exits();

  RegistryOptions options_;
  // Ancestors come before their descendants. A child is thus seen alive only after its parent was read, and
  // is never counted both for itself and as reaped.
  std::list<Member> members_;
  std::list<Member> departed_;
  // It holds a member that is gone until that is final, or its pid is used again.
  std::unordered_map<pid_t, Place> by_pid_;
  Member* root_ = nullptr;
  int root_error_ = 0;
  uint64_t last_id_ = 0;
  std::vector<Member*> changed_;
  Pass pass_;
  Ledger ledger_;
  AddressSpaces address_spaces_;
  ThreadTally thread_tally_;

  ChildFinder finder_;
  // The members that may have new children, and the pids that may be new members.
  std::vector<pid_t> expecting_;
  std::vector<pid_t> candidates_;

  std::unique_ptr<ProcessFeed> feed_;
  uint64_t lost_records_ = 0;
  int64_t samples_ = 0;
  bool must_distrust_feed_ = true;
  // Some member needs polling even if the feed gives readings.
  bool has_members_to_poll_ = true;
  std::vector<ProcessReading> readings_;
  // Those whose exit the feed has given in this reading.
  std::vector<Member*> exited_;
};

}  // namespace isometer
