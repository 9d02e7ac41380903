// How a registry learns of its members from a feed of the kernel's events.
#include "proc/registry.h"

namespace isometer {

void ProcessRegistry::take_events() {
  uint64_t lost = feed_->take_events(*this);
  if (std::exchange(lost_records_, lost) == lost) return;
  must_distrust_feed_ = pass_.conditions.may_lack_parents = true;
}

void ProcessRegistry::on_fork(const ProcessEvent& event) {
  if (Member* known = find(event.pid)) {
    // A search of /proc came upon it first. Otherwise its pid has been used again.
    if (event.time_ns <= known->found_ns) {
      known->start_ns = event.time_ns;
      return;
    }
    depart(*known);
  }
  // The feed goes on following a process that has left the cgroup.
  if (!options_.cgroup.empty() && !find(event.parent)) return;
  std::list<Member> newborn;
  newborn.emplace_back(event.pid);
  Member& member = admit(newborn, event.parent);
  member.start_ns = member.found_ns = event.time_ns;
  member.is_followed = has_members_to_poll_ = true;
  member.sample.stat.threads = 1;
  if (const Member* parent = member.parent) {
    member.sample.stat.name = parent->sample.stat.name;
    member.identity = {parent->identity.arguments, parent->identity.are_arguments_cut, false,
                       parent->identity.uid};
  }
  if (event.name[0]) member.set_name(event.name);
  member.set_uid(event.uid);
  note_change(member);
}

void ProcessRegistry::on_exit(Member& member, const ProcessEvent& event) {
  if (event.name[0] && std::string_view(event.name.data()) != member.sample.stat.name.data()) {
    // We missed an exec or a new name, so the arguments that it was born with may not be its own.
    if (!member.was_polled) member.set_arguments({}, false);
    member.set_name(event.name);
  }
  const std::string* known = member.identity.arguments.get();
  bool is_start_of_known = event.are_arguments_cut && known && known->starts_with(event.arguments);
  if (!event.arguments.empty() && !is_start_of_known) {
    // A title that is padded with zeros is whole, however much padding was left out.
    bool is_padded = event.arguments.ends_with(std::string_view("\0\0\0", 3));
    member.set_arguments(event.arguments, event.are_arguments_cut && !is_padded);
  }
  if (event.parent) set_parent(member, event.parent);
  member.take(event.use);
  member.wait_status = event.wait_status;
  note_end(member, event.time_ns);
  member.end_ns = event.time_ns;
  if (feed_->reports_release()) {
    member.awaits_release = true;
    member.has_exact_io = event.use.read_bytes != kUnknown;
    member.has_exact_peak = event.use.peak_rss_bytes != kUnknown;
  }
  exited_.push_back(&member);
}

void ProcessRegistry::on_event(const ProcessEvent& event) {
  if (event.kind == ProcessEvent::kFork) return on_fork(event);
  auto found = by_pid_.find(event.pid);
  // If its fork was lost, what it used is left to its parent's `unseen`.
  if (found == by_pid_.end() || found->second->is_final) return;
  Member& member = *found->second;
  if (event.kind == ProcessEvent::kRelease) {
    // The release of an earlier process with this pid can come after this one's fork.
    if (!std::exchange(member.awaits_release, false)) return;
    member.take(event.use);
    member.has_exact_cpu = event.use.cpu_ns != kUnknown;
    note_change(member);
    return depart(member);
  }
  member.set_uid(event.uid);
  if (event.kind == ProcessEvent::kExit) return on_exit(member, event);
  if (event.name[0]) member.set_name(event.name);
  if (event.kind == ProcessEvent::kExec) {
    // What it held before its first exec was a copy of its parent's memory.
    if (!std::exchange(member.sample.stat.has_called_exec, true)) {
      member.peak_rss_bytes = member.fed_peak_rss_bytes = kUnknown;
    }
    member.set_arguments(event.arguments, event.are_arguments_cut);
    member.identity.are_arguments_from_exec = !event.arguments.empty();
    member.identity.due_ns = 0;
    member.exec_ns = event.time_ns;
    member.rss_is_stale = true;
  }
  note_change(member);
}

void ProcessRegistry::apply_readings() {
  for (const ProcessReading& reading : readings_) {
    Member* member = find(reading.pid);
    if (!member || member->end_ns) continue;
    // /proc alone tells what a launcher's main thread wrote, which is not the workload's.
    if (is_launcher(*member)) {
      member->must_poll = has_members_to_poll_ = true;
      continue;
    }
    // Memory grows by faults, which the rough figure can miss, and shrinks without them.
    bool has_faulted = reading.use.minor_faults != member->own[kMinorFaultCount] ||
                       reading.use.major_faults != member->own[kMajorFaultCount];
    bool has_other_size =
        std::exchange(member->rough_rss_pages, reading.rough_rss_pages) != reading.rough_rss_pages;
    member->rss_is_stale |= has_faulted || has_other_size;
    member->threads_are_stale = true;
    // A reading from just before an exec has the peak of the parent's memory, and is applied just after it.
    int64_t peak = member->fed_peak_rss_bytes;
    member->take(reading.use);
    if (member->exec_ns >= pass_.now_ns) member->fed_peak_rss_bytes = peak;
    member->set_uid(reading.uid);
    set_parent(*member, reading.parent);
    // Its files are read through whichever of its threads are left, which /proc tells.
    if (reading.threads != member->live_threads() || reading.tasks != member->sample.stat.threads) {
      member->must_poll = has_members_to_poll_ = true;
    }
    note_change(*member);
  }
  readings_.clear();
}

// Finds out which of the processes that have exited have been reaped too.
void ProcessRegistry::check_exits() {
  for (Member* member : exited_) {
    if (member->is_gone) continue;
    member->must_poll = true;
    poll_or_depart(*member);
    if (member->is_gone || member->sample.stat.is_exiting || feed_->reports_release()) continue;
    // perf stops following a process that runs a set-user-ID program, and reports that as an exit.
    member->end_ns = 0;
    member->must_poll = true;
    member->wait_status = kUnknown;
    member->is_followed = false;
    member->identity.doubt();
    member->identity.uid = kUnknown;
    member->identity.version++;
  }
  // One of them may have reaped a zombie since that was polled, and its totals would then count twice.
  if (std::ranges::any_of(exited_, &Member::present_children)) {
    for (auto next = members_.begin(); next != members_.end();) {
      Member& member = *next++;
      if (member.end_ns && member.parent && member.parent->end_ns) poll_or_depart(member);
    }
  }
  exited_.clear();
}

}  // namespace isometer
