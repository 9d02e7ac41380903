#include "perf/counter_set.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>

#include <algorithm>

#include "os/descriptor_limit.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "reading/prefetch.h"

namespace isometer {
namespace {

constexpr size_t kMaxGroupSize = 64;

struct GroupReading {
  uint64_t size;
  uint64_t enabled_ns;
  uint64_t running_ns;
  uint64_t counts[kMaxGroupSize];
};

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
  attributes.type = counter.type;
  attributes.config = counter.config[0];
  attributes.config1 = counter.config[1];
  attributes.config2 = counter.config[2];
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
  attributes.exclude_user = has(kExcludeUser);
  attributes.exclude_kernel = has(kExcludeKernel);
  attributes.exclude_hv = has(kExcludeHypervisor);
  attributes.exclude_idle = has(kExcludeIdle);
  attributes.exclude_host = has(kExcludeHost);
  attributes.exclude_guest = has(kExcludeGuest);
  return attributes;
}

ssize_t read_group(int leader, GroupReading& reading) {
  // The kernel answers ECHILD for the moment in which a forking or exiting task holds part of the group.
  constexpr int kAttempts = 1000;
  constexpr useconds_t kPauseMicros = 100;
  for (int attempt = 1;; attempt++) {
    ssize_t length = TEMP_FAILURE_RETRY(::read(leader, &reading, sizeof reading));
    if (length >= 0 || errno != ECHILD || attempt == kAttempts) return length;
    usleep(kPauseMicros);
  }
}

}  // namespace

int open_perf_event(const perf_event_attr& attributes, pid_t pid, int cpu, int leader, unsigned long flags) {
  return static_cast<int>(guarded_syscall(SYS_perf_event_open, &attributes, pid, cpu, leader, flags));
}

class CounterSet::Opener {
 public:
  Opener(CounterSet& set, const CounterTarget& target, const OpenEvent& open_event)
      : set_(set), target_(target), open_event_(open_event) {}

  void open_on_cgroup(std::span<const GroupSpec> specs) {
    UniqueFd directory(open(target_.cgroup.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory) throw SystemError(errno, "open", target_.cgroup);
    for (const GroupSpec& spec : specs) {
      for (int cpu : spec.cpus) {
        move_to(directory.get(), cpu);
        open_group(spec);
      }
    }
  }

  void open_on_tasks(std::span<const GroupSpec> specs) {
    for (pid_t task : target_.tasks) {
      move_to(task, -1);
      for (const GroupSpec& spec : specs) open_group(spec);
    }
  }

 private:
  void move_to(pid_t pid, int cpu) {
    pid_ = pid;
    cpu_ = cpu;
    opened_here_.assign(set_.status_.size(), false);
  }

  void open_group(const GroupSpec& spec) {
    Group* group = nullptr;
    for (const CounterSpec& counter : spec.counters) {
      EventStatus& status = set_.status_.at(counter.event);
      if (status.error) continue;
      UniqueFd fd;
      if (group && group->members.size() < kMaxGroupSize) fd = open_counter(counter, group->leader);
      if (!fd) {
        fd = open_counter(counter, -1);
        if (!fd) {
          status.error = errno;
          continue;
        }
        status.split |= group != nullptr;
        group = &set_.groups_.emplace_back();
        group->leader = fd.get();
      }
      status.scaled = !(counter.flags & kUnscaled);
      group->software_only &= counter.type == PERF_TYPE_SOFTWARE || counter.type == PERF_TYPE_TRACEPOINT;
      group->members.push_back({std::move(fd), counter.event, !opened_here_[counter.event]});
      opened_here_[counter.event] = true;
    }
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
  pid_t pid_ = 0;
  int cpu_ = -1;
  std::vector<bool> opened_here_;
};

CounterSet::CounterSet(const CounterTarget& target, std::span<const GroupSpec> groups, size_t event_count,
                       const OpenEvent& open_event)
    : status_(event_count) {
  Opener opener(*this, target, open_event);
  if (target.cgroup.empty()) {
    opener.open_on_tasks(groups);
  } else {
    opener.open_on_cgroup(groups);
  }
  if (target.start_on_exec) return;
  // Only now, so that slow opens do not give some counters a head start.
  for (const Group& group : groups_) {
    if (ioctl(group.leader, PERF_EVENT_IOC_ENABLE, 0) < 0) throw SystemError(errno, "ioctl");
  }
}

void CounterSet::prefetch_for_read() const {
  prefetch(groups_);
  prefetch(status_);
}

bool CounterSet::read(std::span<Tally> tallies) const noexcept {
  std::ranges::fill(tallies, Tally{});
  for (const Group& group : groups_) {
    prefetch(group.members);
    GroupReading reading;
    ssize_t length = read_group(group.leader, reading);
    if (length < 0) return false;
    if (length == 0) {
      for (const Member& member : group.members) tallies[member.event].evicted = true;
      continue;
    }
    if (static_cast<size_t>(length) !=
        offsetof(GroupReading, counts) + group.members.size() * sizeof(uint64_t)) {
      errno = EIO;
      return false;
    }
    // Software events never wait for a counter, so a gap between their two times is no reason to scale.
    if (group.software_only) reading.enabled_ns = reading.running_ns;
    const uint64_t* count = reading.counts;
    for (const Member& member : group.members) {
      Tally& tally = tallies[member.event];
      tally.count += *count++;
      tally.running_ns += reading.running_ns;
      if (member.adds_enabled_time) tally.enabled_ns += reading.enabled_ns;
    }
  }
  return true;
}

}  // namespace isometer
