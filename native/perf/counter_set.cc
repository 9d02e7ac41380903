#include "perf/counter_set.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>

#include "os/descriptor_limit.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "perf/hotplug.h"
#include "reading/prefetch.h"

namespace isometer {
namespace {

constexpr size_t kMaxGroupSize = 64;

// By its place among the flags that follow read_format, because older headers lack its name.
void set_inherit_thread(perf_event_attr& attributes) {
  constexpr int kBit = 35;
  reinterpret_cast<unsigned char*>(&attributes)[offsetof(perf_event_attr, read_format) + 8 + kBit / 8] |=
      1 << kBit % 8;
}

perf_event_attr attributes_of(const CounterSpec& counter, const CounterTarget& target, bool leads) {
  auto has = [&](CounterFlag flag) { return (counter.flags & flag) != 0; };
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  describe_event(counter, attributes);
  attributes.read_format =
      PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
  attributes.inherit = target.cgroup.empty() && target.inherits;
  if (attributes.inherit && !target.follows_children) set_inherit_thread(attributes);
  attributes.disabled = leads;
  // Even where we enable it ourselves: without this, Arm leaves a disabled leader out when it checks that a
  // group fits, and so accepts one that can never run.
  attributes.enable_on_exec = leads;
  attributes.pinned = leads && has(kPinned);
  attributes.exclusive = leads && has(kExclusive);
  return attributes;
}

// The kernel answers ECHILD while some task's inherited copy of the group lacks a member. That is so for a
// moment whenever a task forks or exits.
ssize_t read_group(int leader, void* reading, size_t size, int attempts = 1000) {
  constexpr useconds_t kPauseMicros = 100;
  for (int attempt = 1;; attempt++) {
    ssize_t length = TEMP_FAILURE_RETRY(::read(leader, reading, size));
    if (length >= 0 || errno != ECHILD || attempt == attempts) return length;
    usleep(kPauseMicros);
  }
}

bool contains(const std::vector<int>& cpus, int cpu) { return std::ranges::find(cpus, cpu) != cpus.end(); }

}  // namespace

int open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, int leader, unsigned long flags) {
  return static_cast<int>(guarded_syscall(SYS_perf_event_open, &attributes, pid, cpu, leader, flags));
}

struct CounterSet::GroupReading {
  uint64_t size;
  uint64_t enabled_ns;
  uint64_t running_ns;
  uint64_t counts[kMaxGroupSize];

  static constexpr ssize_t length_for(size_t members) { return (3 + members) * sizeof(uint64_t); }
};

class CounterSet::Opener {
 public:
  Opener(CounterSet& set, const OpenEvent& open_event)
      : set_(set), target_(set.target_), open_event_(open_event), first_group_(set.groups_.size()) {}

  // Returns its inode.
  ino_t open_cgroup() {
    directory_.reset(open(target_.cgroup.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    struct stat status;
    if (!directory_ || fstat(directory_.get(), &status) < 0) throw SystemError(errno, "open", target_.cgroup);
    return status.st_ino;
  }

  // False if the CPU is offline. A CPU that `is_new` was offline when the groups were planned, or has been
  // since.
  bool open_on_cpu(std::span<const GroupSpec> specs, int cpu, bool is_new) {
    size_t first = set_.groups_.size();
    is_new_cpu_ = is_new;
    pid_ = directory_.get();
    cpu_ = cpu;
    try {
      for (const GroupSpec& spec : specs) {
        if (!is_new && !contains(spec.cpus, cpu)) continue;
        opened_here_.assign(set_.status_.size(), false);
        open_group(spec);
      }
      add_sentinel(first);
      return true;
    } catch (const SystemError& error) {
      set_.groups_.resize(first);
      if (error.number == ENODEV) return false;
      throw;
    }
  }

  void open_on_tasks(std::span<const GroupSpec> specs) {
    size_t ended = 0;
    for (pid_t task : target_.tasks) {
      pid_ = task;
      opened_here_.assign(set_.status_.size(), false);
      try {
        for (const GroupSpec& spec : specs) open_whole_group(spec);
      } catch (const SystemError& error) {
        if (error.number != ESRCH || ++ended == target_.tasks.size()) throw;
      }
    }
  }

  // Called last, so that slow opens do not give some counters a head start.
  void enable() {
    for (const Group& group : std::span(set_.groups_).subspan(first_group_)) {
      if (ioctl(group.leader, PERF_EVENT_IOC_ENABLE, 0) < 0) throw SystemError(errno, "ioctl");
    }
  }

 private:
  // A task that is born between two of a group's opens inherits only part of the group, and every read then
  // fails with ECHILD for as long as it lives. Such a group is opened again, and in the end as single
  // counters.
  void open_whole_group(const GroupSpec& spec) {
    constexpr int kAttempts = 8;
    if (spec.counters.size() == 1 || !target_.inherits || target_.start_on_exec) return open_group(spec);
    size_t first = set_.groups_.size();
    std::vector<bool> opened_before = opened_here_;
    for (int attempt = 0; attempt < kAttempts; attempt++) {
      open_group(spec);
      if (std::ranges::none_of(std::span(set_.groups_).subspan(first), is_partly_inherited)) return;
      set_.groups_.resize(first);
      opened_here_ = opened_before;
    }
    open_group(spec, 1);
  }

  static bool is_partly_inherited(const Group& group) {
    GroupReading reading;
    return read_group(group.leader, &reading, sizeof reading, 3) < 0 && errno == ECHILD;
  }

  // When a CPU goes offline, the kernel stops its counters for good and takes their groups apart. The only
  // sign is that a group's read becomes short. So a CPU whose counters are all alone gets a sibling for one
  // of them. A pinned group cannot be relied on for this, since its read is empty once the kernel has given
  // up on it.
  void add_sentinel(size_t first) {
    std::span groups = std::span(set_.groups_).subspan(first);
    if (std::ranges::any_of(groups, [](const Group& group) { return !group.pinned && group.size() > 1; }))
      return;
    for (Group& group : groups) {
      if (group.size() > 1) continue;
      group.sentinel =
          open_counter({.type = PERF_TYPE_SOFTWARE, .config = {PERF_COUNT_SW_DUMMY}}, group.leader);
      if (group.sentinel && !group.pinned) return;
    }
  }

  void open_group(const GroupSpec& spec, size_t max_size = kMaxGroupSize) {
    Group* group = nullptr;
    bool wants_fallback = false;
    for (size_t index = 0; index < spec.counters.size(); index++) {
      const CounterSpec& counter = spec.counters[index];
      EventStatus& status = set_.status_.at(counter.event);
      if (status.error || (counter.flags & kFallback && !std::exchange(wants_fallback, false))) continue;
      UniqueFd fd;
      if (group && group->members.size() < max_size) fd = open_counter(counter, group->leader);
      if (!fd) {
        fd = open_counter(counter, -1);
        if (!fd) {
          int error = errno;
          wants_fallback = (error == ENOENT || error == EINVAL) && index + 1 < spec.counters.size() &&
                           spec.counters[index + 1].flags & kFallback;
          if (!wants_fallback) refuse(status, error);
          continue;
        }
        status.split |= group != nullptr;
        group = &set_.groups_.emplace_back();
        group->leader = fd.get();
        group->cpu = cpu_;
        group->pinned = counter.flags & kPinned;
      }
      status.scaled = !(counter.flags & kUnscaled);
      group->software_only &= counter.type == PERF_TYPE_SOFTWARE || counter.type == PERF_TYPE_TRACEPOINT;
      group->members.push_back({std::move(fd), counter.event, !opened_here_[counter.event]});
      opened_here_[counter.event] = true;
    }
  }

  void refuse(EventStatus& status, int error) {
    // A new CPU is offered the groups of every core type, and answers ENOENT to those of the others.
    if (is_new_cpu_ && error == ENOENT) return;
    if (is_new_cpu_ || (error == ENODEV && cpu_ >= 0 && !contains(online_cpus(), cpu_)))
      throw SystemError(error, "perf_event_open");
    status.error = error;
  }

  UniqueFd open_counter(const CounterSpec& counter, int leader) {
    perf_event_attr attributes = attributes_of(counter, target_, leader < 0);
    unsigned long flags = PERF_FLAG_FD_CLOEXEC | (target_.cgroup.empty() ? 0 : PERF_FLAG_PID_CGROUP);
    UniqueFd fd(open_event_(attributes, pid_, cpu_, leader, flags));
    if (!fd && errno == EACCES && (counter.flags & kUserModeWillDo)) {
      attributes.exclude_kernel = attributes.exclude_hv = true;
      fd.reset(open_event_(attributes, pid_, cpu_, leader, flags));
      if (fd) set_.status_[counter.event].user_mode_only = true;
      // Some PMUs cannot tell modes apart: what they lack is the permission.
      if (!fd && errno == EINVAL && counter.type >= PERF_TYPE_MAX) errno = EACCES;
    }
    if (fd && static_cast<rlim_t>(fd.get()) >= ceiling_) throw SystemError(EMFILE, "perf_event_open");
    if (!fd && (errno == EMFILE || errno == ENFILE || errno == ESRCH)) {
      throw SystemError(errno, "perf_event_open");
    }
    return fd;
  }

  CounterSet& set_;
  const CounterTarget& target_;
  const OpenEvent& open_event_;
  const rlim_t ceiling_ = descriptor_ceiling();
  const size_t first_group_;
  UniqueFd directory_;
  pid_t pid_ = 0;
  int cpu_ = -1;
  bool is_new_cpu_ = false;
  std::vector<bool> opened_here_;
};

CounterSet::CounterSet(const CounterTarget& target, std::span<const GroupSpec> groups, size_t event_count,
                       const OpenEvent& open_event)
    : status_(event_count), target_(target) {
  Opener opener(*this, open_event);
  if (target.cgroup.empty()) {
    opener.open_on_tasks(groups);
  } else {
    specs_.assign(groups.begin(), groups.end());
    open_event_ = open_event;
    cgroup_inode_ = opener.open_cgroup();
    std::set<int> planned;
    for (const GroupSpec& group : groups) planned.insert(group.cpus.begin(), group.cpus.end());
    for (int cpu : planned) {
      if (opener.open_on_cpu(groups, cpu, false)) covered_cpus_.push_back(cpu);
    }
  }
  if (!target.start_on_exec) opener.enable();
  if (target.cgroup.empty()) return;
  // A CPU may have come online since the groups were planned. If this fails, the first read tries again.
  hotplug_generation(0);
  open_new_cpus();
  gaps_ = 0;
}

void CounterSet::prefetch_for_read() const {
  prefetch(groups_);
  prefetch(status_);
}

bool CounterSet::read(std::span<Tally> tallies) noexcept {
  if (retired_.empty()) {
    std::ranges::fill(tallies, Tally{});
  } else {
    std::ranges::copy(retired_, tallies.begin());
  }
  for (const Group& group : groups_) {
    prefetch(group.members);
    GroupReading reading;
    ssize_t length = read_group(group.leader, &reading, sizeof reading);
    if (length < 0) return false;
    if (length == 0) {
      for (const Member& member : group.members) tallies[member.event].evicted = true;
    } else if (length == GroupReading::length_for(group.size())) {
      add(group, reading, tallies);
    } else if (length == GroupReading::length_for(1) && group.cpu >= 0) {
      return retire(group.cpu) && read(tallies);
    } else {
      errno = EIO;
      return false;
    }
  }
  if (!cgroup_inode_) return true;
  uint64_t generation = hotplug_generation(retired_.empty() ? target_.cpu_list_max_age_ns : 0);
  return generation == generation_ || open_new_cpus();
}

void CounterSet::add(const Group& group, const GroupReading& reading, std::span<Tally> tallies) {
  // Software events never wait for a counter, so a gap between their two times is no reason to scale.
  uint64_t enabled_ns = group.software_only ? reading.running_ns : reading.enabled_ns;
  const uint64_t* count = reading.counts;
  for (const Member& member : group.members) {
    Tally& tally = tallies[member.event];
    tally.count += *count++;
    tally.running_ns += reading.running_ns;
    if (member.adds_enabled_time) tally.enabled_ns += enabled_ns;
  }
}

// Keeps the last counts of a CPU that has gone offline, and closes its counters.
bool CounterSet::retire(int cpu) {
  std::vector<Tally> totals = retired_;
  totals.resize(status_.size());
  for (const Group& group : groups_) {
    if (group.cpu != cpu) continue;
    GroupReading reading, sibling;
    ssize_t length = read_group(group.leader, &reading, sizeof reading);
    if (length < 0) return false;
    if (length == 0) {
      for (const Member& member : group.members) totals[member.event].evicted = true;
      continue;
    }
    // Each former sibling is now a group of one.
    for (size_t index = reading.size; index < group.members.size(); index++) {
      length = read_group(group.members[index].fd.get(), &sibling, sizeof sibling);
      if (length < 0) return false;
      totals[group.members[index].event].evicted |= length == 0;
      reading.counts[index] = length == 0 ? 0 : sibling.counts[0];
    }
    add(group, reading, totals);
  }
  retired_ = std::move(totals);
  std::erase_if(groups_, [&](const Group& group) { return group.cpu == cpu; });
  std::erase(covered_cpus_, cpu);
  generation_ = 0;
  return true;
}

bool CounterSet::open_new_cpus() noexcept {
  auto [generation, online] = last_cpu_list();
  try {
    for (int cpu : online) {
      if (contains(covered_cpus_, cpu)) continue;
      Opener opener(*this, open_event_);
      // A cgroup that has been removed has nothing more to count, even if another has taken its name.
      if (opener.open_cgroup() != cgroup_inode_) break;
      size_t groups_before = groups_.size();
      // A CPU is listed as online a moment before it takes counters, and a moment after it has stopped.
      if (!opener.open_on_cpu(specs_, cpu, true)) {
        generation = 0;
        continue;
      }
      covered_cpus_.push_back(cpu);
      gaps_ += groups_.size() > groups_before;
      opener.enable();
    }
  } catch (const SystemError& error) {
    errno = error.number;
    if (error.number != ENOENT) return false;
  }
  generation_ = generation;
  return true;
}

}  // namespace isometer
