#include "proc/registry.h"

#include <system_error>

#include "threads/worker_pool.h"

namespace isometer {
namespace {

// A CPU clock can lag by a scheduler tick, 10 ms at most, so it says too little about shorter intervals.
constexpr int64_t kShortestTrustedInterval = 20 * kNanosPerMilli;
// A task is freed some tens of milliseconds after it is reaped, unless something still refers to it.
constexpr int64_t kLongestWaitForRelease = kNanosPerSecond;
// A process that runs can change its title or its user at any time, but mostly does so when it is young.
constexpr int64_t kLongestIdentityInterval = 5 * kNanosPerSecond;

}  // namespace

ProcessRegistry::ProcessRegistry(RegistryOptions options)
    : options_(std::move(options)),
      ledger_([this](Member& member) { return read_reaped(member); },
              [this](Member& member) { note_change(member); }),
      address_spaces_([this](pid_t pid) {
        Member* member = find(pid);
        return member && !is_launcher(*member) ? &member->process : nullptr;
      }),
      finder_(options_.scans_host) {
  if (!options_.root) return;
  std::list<Member> root;
  root_error_ = root.emplace_back(options_.root).process.pin();
  root_ = &admit(root, 0);
}

void ProcessRegistry::use(std::unique_ptr<ProcessFeed> feed) {
  feed_ = std::move(feed);
  must_distrust_feed_ = true;
  for (Member& member : members_) member.is_followed = feed_->follow(member.pid()) == 0;
}

void ProcessRegistry::close() {
  members_.clear();
  departed_.clear();
  if (!feed_) return;
  // Taking a feed out of the kernel can wait for a grace period.
  try {
    submit_job([doomed = std::shared_ptr(std::move(feed_))] {});
  } catch (const std::system_error&) {
    // There was no thread to be had, so it has been closed here.
  }
}

// A member's totals must not be counted while they are also in its parent's. So whatever was read of the
// parents, by the feed or from /proc, is followed by a look for children that have gone.
int ProcessRegistry::read() {
  forget_departed();
  int64_t previous_ns = pass_.now_ns;
  bool lost_records = pass_.distrusts_feed && lost_records_ > 0;
  pass_ = {};
  pass_.now_ns = now_ns();
  pass_.previous_ns = previous_ns;
  pass_.trusts_clocks = pass_.now_ns - previous_ns >= kShortestTrustedInterval;
  pass_.conditions.may_lack_parents = lost_records;
  if (root_error_ && !previous_ns) return root_error_;

  if (feed_) {
    pass_.has_readings = samples_ >= options_.samples_before_readings && feed_->take_readings(*this);
    take_events();
    pass_.distrusts_feed = std::exchange(must_distrust_feed_, false);
    apply_readings();
  }
  poll_members();
  if (!options_.cgroup.empty()) {
    search_cgroup();
  } else if (options_.root) {
    search_tree();
  } else if (!feed_ || pass_.distrusts_feed) {
    search_host();
  }
  if (feed_) {
    take_events();
    check_exits();
  }
  ledger_.balance(changed_, pass_.conditions);
  finish_departed();

  for (const AddressSpaces::Sharer& sharer : address_spaces_.update()) {
    Member& member = *find(sharer.pid);
    member.shares_memory = sharer.is_duplicate;
    // Another process can change its memory while it sleeps.
    member.rss_is_stale = true;
    note_change(member);
  }
  for (Member* member : changed_) read_the_rest(*member);
  return root_error_;
}

Member* ProcessRegistry::find(pid_t pid) {
  auto found = by_pid_.find(pid);
  return found == by_pid_.end() || found->second->is_gone ? nullptr : &*found->second;
}

// Makes a member of the first in `from`.
Member& ProcessRegistry::admit(std::list<Member>& from, pid_t parent) {
  Place place = from.begin();
  members_.splice(members_.end(), from, place);
  by_pid_[place->pid()] = place;
  place->id = ++last_id_;
  set_parent(*place, parent);
  place->first_parent_pid = parent;
  place->first_parent_id = place->parent ? place->parent->id : 0;
  return *place;
}

void ProcessRegistry::note_change(Member& member) {
  if (!std::exchange(member.is_changed, true)) changed_.push_back(&member);
}

void ProcessRegistry::set_parent(Member& member, pid_t pid) {
  member.sample.stat.parent = pid;
  if (member.parent && member.parent->pid() == pid && !member.parent->has_left) return;
  auto found = by_pid_.find(pid);
  Member* parent = found != by_pid_.end() && !found->second->has_left ? &*found->second : nullptr;
  // A parent that was found after its child could be a descendant that has taken over the parent's pid.
  for (Member* above = parent && parent->id >= member.id ? parent : nullptr; above; above = above->parent) {
    if (above == &member) parent = nullptr;
  }
  auto count = [&](int change) {
    if (!member.parent) return;
    member.parent->children += change;
    if (!member.is_gone) member.parent->present_children += change;
  };
  count(-1);
  member.parent = parent;
  count(1);
  if (parent) parent->has_had_children = true;
}

void ProcessRegistry::note_end(Member& member, int64_t time_ns) {
  note_change(member);
  if (member.end_ns) return;
  member.end_ns = time_ns;
  if (!member.is_followed || pass_.distrusts_feed) pass_.saw_exit = true;
}

void ProcessRegistry::depart(Member& member) {
  if (member.is_gone) return;
  note_end(member, now_ns());
  member.is_gone = true;
  departed_.splice(departed_.end(), members_, by_pid_.at(member.pid()));
  if (member.parent) member.parent->present_children--;
  if (!member.is_followed) {
    pass_.saw_exit = true;
    expect_children(member.parent);
  }
  if (&member != root_) return;
  root_ = nullptr;
  root_error_ = ESRCH;
}

// A member is final once its children are, since a late figure of theirs changes what it has left unseen.
void ProcessRegistry::finish_departed() {
  for (Member& member : departed_) {
    if (member.is_final) continue;
    bool is_overdue = pass_.now_ns - member.end_ns > kLongestWaitForRelease;
    if (member.awaits_release && !is_overdue) continue;
    member.awaits_release = false;
    for (Member* next = &member; next && next->is_gone && !next->is_final; next = next->parent) {
      if (next->awaits_release || next->children > 0) break;
      next->is_final = true;
      note_change(*next);
      if (next->parent) next->parent->children--;
    }
  }
  // The kernel has given these a new parent, which only their files tell.
  for (Member* member : changed_) {
    if (member->end_ns && member->present_children > 0) has_members_to_poll_ = true;
  }
}

void ProcessRegistry::forget_departed() {
  for (Member* member : changed_) member->is_changed = false;
  changed_.clear();
  departed_.remove_if([&](const Member& member) {
    if (!member.is_final) return false;
    auto named = by_pid_.find(member.pid());
    if (named != by_pid_.end() && &*named->second == &member) by_pid_.erase(named);
    return true;
  });
}

// Reads what only /proc has, for a member that has changed.
void ProcessRegistry::read_the_rest(Member& member) {
  if (member.is_gone || is_launcher(member)) return;
  // A process that was born during this reading is read in the next.
  if (member.was_polled) refresh_threads(member);
  if (member.end_ns || !member.was_polled) return;
  bool has_run = member.rss_is_stale;
  if (options_.reads_rss && member.rss_is_stale) {
    ProcessMemory memory;
    int error = member.sample.stat.is_kernel_thread ? 0 : member.process.read_memory(memory);
    member.rss_pages = error ? std::nullopt : std::optional(memory.resident_pages);
    member.rss_error = error == ESRCH ? 0 : error;
    if (member.rss_error) member.must_poll = has_members_to_poll_ = true;
  }
  member.rss_is_stale = false;
  if (!options_.reads_details) return;

  bool is_fed = pass_.has_readings && member.is_followed;
  bool needs_peak = is_fed ? member.fed_peak_rss_bytes == kUnknown : has_run;
  if (!member.sample.stat.is_kernel_thread) {
    if (options_.reads_peaks && needs_peak) member.read_peak();
    if (member.rss_pages) member.raise_peak(*member.rss_pages * kPageBytes);
  }
  Identity& identity = member.identity;
  if (pass_.now_ns < identity.due_ns) return;
  if (!is_fed || identity.uid == kUnknown) member.read_user();
  identity.due_ns = pass_.now_ns + std::min((pass_.now_ns - member.start_ns) / 2, kLongestIdentityInterval);
  if (options_.reads_arguments && !identity.are_arguments_from_exec && !member.sample.stat.is_kernel_thread) {
    member.read_arguments();
  }
}

void ProcessRegistry::refresh_threads(Member& member) {
  if (!thread_tally_.wants_any() || !member.threads_are_stale || is_launcher(member)) return;
  Reason failure = member.process.threads().refresh(member.own[kCpuNanos], member.sample.stat, thread_tally_);
  member.threads_are_stale = static_cast<bool>(failure);
  if (!failure) return;
  pass_.threads_failure = failure;
  member.must_poll = has_members_to_poll_ = true;
}

}  // namespace isometer
