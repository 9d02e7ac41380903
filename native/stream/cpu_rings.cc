#include "stream/cpu_rings.h"

#include <sys/syscall.h>

#include <algorithm>
#include <bit>
#include <ctime>

#include "os/descriptor_limit.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "perf/hotplug.h"

namespace isometer {
namespace {

void keep_first_writers(PerfRing& ring, size_t count) {
  while (ring.writer_count() > count) ring.close_last_writer();
}

}  // namespace

UniqueFd open_event(const perf_event_attr& attributes, pid_t target, int cpu, unsigned long flags) {
  UniqueFd event(
      guarded_syscall(SYS_perf_event_open, &attributes, target, cpu, -1, flags | PERF_FLAG_FD_CLOEXEC));
  if (event && static_cast<rlim_t>(event.get()) >= descriptor_ceiling()) {
    event.reset();
    errno = EMFILE;
  }
  return event;
}

CpuRings::CpuRings(Stream& stream, const Options& options) {
  // A task's events can be opened on a CPU that is offline, and work once it comes online.
  for (int number : present_cpus()) cpus_.push_back({number});
  if (cpus_.empty()) throw SystemError(ENOENT, "/sys/devices/system/cpu/present");
  size_t least_bytes = std::max<size_t>(options.least_bytes, sysconf(_SC_PAGESIZE));
  for (ring_bytes_ = std::bit_floor(std::max(options.most_bytes, least_bytes)); !map(options);) {
    ring_bytes_ /= 2;
    if (ring_bytes_ >= least_bytes) continue;
    throw SystemError(EPERM, "mmap, within kernel.perf_event_mlock_kb and ulimit -l");
  }
  for (const Cpu& cpu : cpus_) stream.add(cpu.ring);
}

perf_event_attr CpuRings::common_attributes() const {
  perf_event_attr attributes{};
  attributes.size = sizeof attributes;
  attributes.type = PERF_TYPE_SOFTWARE;
  attributes.config = PERF_COUNT_SW_DUMMY;
  attributes.sample_id_all = attributes.use_clockid = 1;
  attributes.clockid = CLOCK_MONOTONIC;
  attributes.read_format = counts_losses_ ? kPerfFormatLost : 0;
  return attributes;
}

// Each ring belongs to an idle event of our own process, so that it outlives the tasks that write to it.
// False if they would lock too much memory.
bool CpuRings::map(const Options& options) {
  for (Cpu& cpu : cpus_) cpu.ring = nullptr;
  for (Cpu& cpu : cpus_) {
    auto open_owner = [&] {
      perf_event_attr attributes = common_attributes();
      attributes.exclude_kernel = attributes.exclude_hv = attributes.disabled = attributes.watermark = 1;
      attributes.wakeup_watermark = std::max(ring_bytes_ * options.wake_share, 1.0);
      return open_event(attributes, getpid(), cpu.number);
    };
    UniqueFd owner = open_owner();
    if (!owner && errno == EINVAL && std::exchange(counts_losses_, false)) owner = open_owner();
    if (!owner) throw SystemError(errno, "perf_event_open");
    PerfRing::Layout layout{ring_bytes_ / sysconf(_SC_PAGESIZE),
                            std::min(options.largest_record_bytes, ring_bytes_ / 2), counts_losses_};
    cpu.ring = PerfRing::map(owner, layout, options.select);
    if (cpu.ring) continue;
    if (errno != EPERM && errno != ENOMEM) throw SystemError(errno, "mmap");
    return false;
  }
  return true;
}

std::vector<int> CpuRings::cpu_numbers() const {
  std::vector<int> numbers;
  for (const Cpu& cpu : cpus_) numbers.push_back(cpu.number);
  return numbers;
}

int CpuRings::add(Cpu& cpu, const OpenEvents& open) {
  std::vector<UniqueFd> events;
  int error = open(cpu.number, events);
  for (UniqueFd& event : events) {
    if (!error) error = cpu.ring->add_writer(std::move(event));
  }
  return error;
}

int CpuRings::add_everywhere(const OpenEvents& open) {
  std::vector<size_t> counts_before;
  for (Cpu& cpu : cpus_) {
    counts_before.push_back(cpu.ring->writer_count());
    int error = add(cpu, open);
    if (!error) continue;
    for (size_t index = 0; index < counts_before.size(); index++) {
      keep_first_writers(*cpus_[index].ring, counts_before[index]);
    }
    return error;
  }
  return 0;
}

size_t CpuRings::cover_online(const OpenEvents& open) {
  std::vector<int> online = online_cpus();
  if (online.empty()) throw SystemError(ENOENT, "/sys/devices/system/cpu/online");
  size_t added = 0;
  for (Cpu& cpu : cpus_) {
    bool is_online = std::ranges::binary_search(online, cpu.number);
    // The kernel stops such an event for good when its CPU goes offline.
    if (!is_online && std::exchange(cpu.is_covered, false)) keep_first_writers(*cpu.ring, 0);
    if (!is_online || cpu.is_covered) continue;
    int error = add(cpu, open);
    if (error == ENODEV) continue;
    if (error) throw SystemError(error, "perf_event_open");
    cpu.is_covered = true;
    added++;
  }
  return added;
}

void CpuRings::close_ended() {
  for (const Cpu& cpu : cpus_) cpu.ring->close_ended_writers();
}

}  // namespace isometer
