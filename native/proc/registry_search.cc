// How a registry finds new members in /proc.
#include "cgroup/subtree.h"
#include "proc/registry.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {

// Reads the candidates that are not members yet, and admits them, oldest first. Returns false if one
// could not be read.
bool ProcessRegistry::adopt_candidates() {
  bool has_read_all = true;
  std::list<Member> newcomers;
  for (pid_t pid : candidates_) {
    if (find(pid)) continue;
    Member& member = newcomers.emplace_back(pid);
    // It is followed before it is read, so that an exit is either seen here or reported later.
    member.is_followed = feed_ && feed_->follow(pid) == 0;
    std::optional<int64_t> clock_ns = member.process.cpu_clock_ns();
    ProcessSample sample;
    int error = clock_ns ? read_sample(member, *clock_ns, sample) : ESRCH;
    member.sample = sample;
    member.found_ns = now_ns();
    // A tree's totals would be too low without it. Elsewhere, what we may not read is left out.
    if (error && error != ESRCH && options_.root) {
      pass_.failure = {Reason::kProcessFile, error, "/proc/PID/stat"};
      has_read_all = false;
    }
    if (error) newcomers.pop_back();
  }
  candidates_.clear();
  newcomers.sort([](const Member& left, const Member& right) {
    return left.sample.stat.start_ticks < right.sample.stat.start_ticks;
  });
  while (!newcomers.empty()) {
    ProcessSample sample = newcomers.front().sample;
    // An unrelated process may have taken the pid since it was listed.
    bool is_stranger = options_.root && !find(sample.stat.parent) && sample.stat.session != options_.root;
    if (is_stranger || find(newcomers.front().pid())) {
      newcomers.pop_front();
    } else {
      take_sample(admit(newcomers, sample.stat.parent), sample);
    }
  }
  return has_read_all;
}

void ProcessRegistry::expect_children(Member* member) {
  if (!member || member->is_gone || !options_.root || !options_.follows_children) return;
  // The feed gives the children of a member that it has followed since before this reading.
  bool is_fed = member->is_followed && !pass_.distrusts_feed && member->found_ns < pass_.now_ns;
  if (is_fed && !pass_.saw_exit) return;
  if (!std::exchange(member->may_have_new_children, true)) expecting_.push_back(member->pid());
}

// Looks up the parents of the host's newest processes, and notes those that are members. This saves listing
// all the children of a sleeping parent. Returns false if it cannot be done, or would cost more than that.
bool ProcessRegistry::expect_recent_births() {
  // The cost of asking for the recent pids, of trying one, and of reading its stat file. The unit is the cost
  // of one entry in a list of children.
  constexpr size_t kAskingCost = 64, kPidCost = 2, kStatCost = 24;
  if (members_.size() < kAskingCost) return false;
  std::optional<PidRange> recent = finder_.take_recent_pids();
  if (!recent || pass_.saw_exit || !pass_.trusts_clocks) return false;
  size_t cost = recent->size() * kPidCost;
  for (pid_t pid = recent->first; pid <= recent->last; pid++) {
    if (cost > members_.size()) return false;
    Process process(pid);
    if (find(pid) || !process.cpu_clock_ns()) continue;
    cost += kStatCost;
    ProcessStat stat;
    int error = process.read_stat(stat);
    if (error && error != ESRCH) return false;
    if (!error) expect_children(find(stat.parent));
  }
  return true;
}

void ProcessRegistry::search_tree() {
  if (!options_.follows_children || (expecting_.empty() && !pass_.saw_exit)) return;
  auto adopt_found = [&](int error) {
    if (error) pass_.failure = {Reason::kProcessFile, error, "/proc/PID/task/TID/children"};
    return adopt_candidates() && error == 0;
  };
  finder_.start_reading();
  if (root_ && root_->sample.stat.session == options_.root && !options_.root_is_launcher) {
    adopt_found(finder_.find_orphans(root_->sample.stat, candidates_));
  }
  bool knows_births = expect_recent_births();
  // The list grows during the loop, as new members and ancestors are added to it.
  for (size_t next = 0; next < expecting_.size(); next++) {
    Member* member = find(expecting_[next]);
    if (!member || !member->was_polled) continue;
    // This tells which of its threads can have new children.
    refresh_threads(*member);
    if (!adopt_found(finder_.find_children(member->process, member->sample.stat, candidates_))) {
      member->must_poll = must_distrust_feed_ = true;
    }
    // Even asleep, a process gains children when a descendant orphans one or clones with CLONE_PARENT.
    if (!knows_births) expect_children(member->parent);
  }
  for (pid_t pid : expecting_) {
    if (Member* member = find(pid)) member->may_have_new_children = false;
  }
  expecting_.clear();
}

// No event says that a process was moved into a cgroup or out of it, so its lists are read every time.
void ProcessRegistry::search_cgroup() {
  // One list can miss a process that moves between two cgroups beneath.
  constexpr int kMissesBeforeLeaving = 2;
  int error = read_subtree(options_.cgroup, "cgroup.procs",
                           [&](std::string_view text) { parse_children(text, candidates_); });
  if (error && error != ENOENT && error != ENODEV) {
    pass_.failure = {Reason::kCgroupFile, error, "cgroup.procs"};
    return candidates_.clear();
  }
  for (Member& member : members_) member.times_unlisted++;
  for (pid_t pid : candidates_) {
    if (Member* member = find(pid)) member->times_unlisted = 0;
  }
  adopt_candidates();
  for (auto next = members_.begin(); next != members_.end();) {
    Member& member = *next++;
    // The lists leave out a process that is exiting, and one of those is polled until it has gone.
    if (member.times_unlisted == 0 || member.end_ns || member.sample.stat.is_exiting) continue;
    member.must_poll = true;
    poll_or_depart(member);
    if (member.end_ns || member.sample.stat.is_exiting || member.times_unlisted < kMissesBeforeLeaving)
      continue;
    member.has_left = true;
    if (member.parent) member.parent->has_descendant_outside = true;
    depart(member);
  }
}

void ProcessRegistry::search_host() {
  int error = for_each_entry("/proc", [&](const char* name, bool) {
    if (std::optional<pid_t> pid = parse_integer<pid_t>(name)) candidates_.push_back(*pid);
  });
  if (error) pass_.failure = {Reason::kHostFile, error, "/proc"};
  must_distrust_feed_ |= error != 0;
  adopt_candidates();
}

}  // namespace isometer
