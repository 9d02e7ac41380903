#include "cgroup/io_reader.h"

#include <algorithm>
#include <atomic>
#include <numeric>

#include "cgroup/block_devices.h"
#include "os/clock.h"

namespace isometer {
namespace {

constexpr const char* kV1Bytes = "blkio.throttle.io_service_bytes_recursive";
constexpr const char* kV1OwnBytes = "blkio.throttle.io_service_bytes";
constexpr const char* kV1Operations = "blkio.throttle.io_serviced_recursive";
constexpr const char* kV2Stat = "io.stat";

bool is_idle(const DeviceIo& io) { return io.read_bytes + io.write_bytes + io.reads + io.writes == 0; }

bool lists(const std::vector<DeviceIo>& devices, dev_t device) {
  return std::any_of(devices.begin(), devices.end(), [&](const DeviceIo& io) { return io.device == device; });
}

}  // namespace

void IoReader::read(const Cgroup& cgroup, Row& row) {
  Reason failure = cgroup.version == 2 ? read_v2(cgroup) : read_v1(cgroup);
  if (failure) return row.explain(metric_set({kReadBytes, kWriteBytes}), failure);
  if (devices_.size() > 1 && !std::ranges::equal(devices_, stacked_devices_, {}, &DeviceIo::device))
    find_stacks();
  row[kReadBytes] = total(&DeviceIo::read_bytes);
  row[kWriteBytes] = total(&DeviceIo::write_bytes);
}

Reason IoReader::read_v2(const Cgroup& cgroup) {
  TextBuffer& buffer = thread_buffer();
  int error = read_cgroup_file(bytes_file_, cgroup, kV2Stat, buffer);
  if (error || !parse_io_stat(buffer.text(), devices_)) return {Reason::kCgroupFile, error, kV2Stat};
  return {};
}

Reason IoReader::read_v1(const Cgroup& cgroup) {
  TextBuffer& buffer = thread_buffer();
  devices_.clear();
  int error = read_cgroup_file(bytes_file_, cgroup, kV1Bytes, buffer);
  if (error || !parse_blkio(buffer.text(), &DeviceIo::read_bytes, &DeviceIo::write_bytes, devices_)) {
    return {Reason::kCgroupFile, error, kV1Bytes};
  }
  if (!v1_counting_ && is_time_to_ask_again()) v1_counting_ = is_v1_counting_lately(cgroup);
  if (!v1_counting_) return Reason::kIoNotCounted;
  if (reads_operations_ && !std::ranges::all_of(devices_, is_idle)) {
    error = read_cgroup_file(operations_file_, cgroup, kV1Operations, buffer);
    if (error || !parse_blkio(buffer.text(), &DeviceIo::reads, &DeviceIo::writes, devices_)) {
      return {Reason::kCgroupFile, error, kV1Operations};
    }
  }
  std::erase_if(devices_, is_idle);
  return {};
}

// Asking costs several files. The answer is likely to change only once this cgroup shows I/O on a new disk.
bool IoReader::is_time_to_ask_again() {
  constexpr int64_t kLongestWaitNs = 30 * kNanosPerSecond;
  size_t busy_devices = devices_.size() - std::ranges::count_if(devices_, is_idle);
  int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
  if (std::exchange(busy_devices_, busy_devices) == busy_devices && now < ask_again_ns_) return false;
  ask_again_ns_ = now + kLongestWaitNs;
  return true;
}

// A yes for the machine's own hierarchy holds for all its cgroups, so the readers of short runs share it.
bool IoReader::is_v1_counting_lately(const Cgroup& cgroup) {
  static std::atomic<int64_t> counting_until_ns;
  int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
  bool shares = sysfs_ == "/sys" && cgroup.hierarchy.starts_with("/sys/") && busy_devices_ == 0;
  if (shares && now < counting_until_ns) return true;
  if (!is_v1_counting(cgroup)) return false;
  if (shares) counting_until_ns = now + kNanosPerSecond;
  return true;
}

// Some kernels count only in cgroups that have a throttle, and recent ones only on disks that have had one.
// The files then look just like those of an idle cgroup, but the root cgroup shows no I/O of its own either.
bool IoReader::is_v1_counting(const Cgroup& cgroup) {
  // A container sees only a subtree, whose top may well be idle.
  bool sees_root = access(Path{cgroup.hierarchy, "/release_agent"}.c_str(), F_OK) == 0;
  if (!sees_root && !std::all_of(devices_.begin(), devices_.end(), is_idle)) return true;

  TextBuffer& buffer = thread_buffer();
  if (buffer.read_once(Path{cgroup.hierarchy, "/", kV1OwnBytes}.c_str()) != 0) return false;
  std::vector<DeviceIo> counted;
  parse_blkio(buffer.text(), &DeviceIo::read_bytes, &DeviceIo::write_bytes, counted);
  counted.insert(counted.end(), devices_.begin(), devices_.end());
  std::erase_if(counted, is_idle);
  if (counted.empty()) return false;
  std::vector<dev_t> disks = disks_in_use(sysfs_);
  return std::all_of(disks.begin(), disks.end(), [&](dev_t disk) { return lists(counted, disk); });
}

void IoReader::find_stacks() {
  stacked_devices_.clear();
  stacks_.clear();
  for (const DeviceIo& io : devices_) stacked_devices_.push_back(io.device);
  for (size_t upper = 0; upper < devices_.size(); upper++) {
    Stack stack{upper, {}};
    for (dev_t device : devices_beneath(sysfs_, devices_[upper].device)) {
      size_t lower = std::ranges::find(stacked_devices_, device) - stacked_devices_.begin();
      if (lower < devices_.size()) stack.beneath.push_back(lower);
    }
    if (!stack.beneath.empty()) stacks_.push_back(std::move(stack));
  }
  std::ranges::stable_sort(stacks_, {}, [](const Stack& stack) { return stack.beneath.size(); });
}

// Bytes that pass down a stack are charged at each layer, except that RAID5 and bcache do some of their I/O
// in the kernel's own name. So a stack counts as the larger of its upper device and the sum beneath: each
// upper device takes its bytes off those beneath it, as far as they have any, and what is left is added up.
double IoReader::total(double DeviceIo::*bytes) {
  if (devices_.size() <= 1) return devices_.empty() ? 0 : devices_[0].*bytes;
  bytes_left_.clear();
  for (const DeviceIo& io : devices_) bytes_left_.push_back(io.*bytes);
  for (const Stack& stack : stacks_) {
    double passed_down = devices_[stack.upper].*bytes;
    for (size_t lower : stack.beneath) {
      double counted_twice = std::min(passed_down, bytes_left_[lower]);
      bytes_left_[lower] -= counted_twice;
      passed_down -= counted_twice;
    }
  }
  return std::accumulate(bytes_left_.begin(), bytes_left_.end(), 0.0);
}

}  // namespace isometer
