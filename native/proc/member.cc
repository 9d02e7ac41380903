#include "proc/member.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

namespace isometer {
namespace {

void raise(int64_t& count, int64_t to) { count = std::max(count, to); }

int64_t sum_if_known(int64_t first, int64_t second) {
  return first == kUnknown || second == kUnknown ? kUnknown : first + second;
}

}  // namespace

Counts reaped_counts(const ProcessSample& sample, const Counts& own) {
  const ProcessStat& stat = sample.stat;
  int64_t user_ns = stat.reaped_user_ticks * kNanosPerTick;
  int64_t system_ns = stat.reaped_system_ticks * kNanosPerTick;
  return {{user_ns + system_ns, user_ns, system_ns, sample.io.read_bytes - own[kBytesRead],
           sample.io.write_bytes - own[kBytesWritten], stat.reaped_minor_faults, stat.reaped_major_faults}};
}

// The kernel keeps one sum of a process's I/O and its reaped children's. What cannot be shown to be its own
// goes with theirs.
void Member::take_io(Counter counter, int64_t at_least_own, int64_t all) {
  if (all == kUnknown) return raise(own[counter], at_least_own);
  int64_t gain = std::max<int64_t>(all - own[counter] - reaped[counter], 0);
  int64_t own_gain = std::clamp<int64_t>(at_least_own - own[counter], 0, gain);
  own[counter] += own_gain;
  reaped[counter] += gain - own_gain;
}

void Member::take(const ProcessSample& latest, const ProcessIo& threads_io) {
  const ProcessStat& stat = latest.stat;
  set_name(stat.name);
  if (was_polled && stat.has_called_exec && !sample.stat.has_called_exec) {
    identity.due_ns = 0;
    peak_rss_bytes = fed_peak_rss_bytes = kUnknown;
  }
  sample = latest;
  was_polled = rss_is_stale = threads_are_stale = true;
  own = own.at_least({{latest.clock_ns, stat.user_ticks * kNanosPerTick, stat.system_ticks * kNanosPerTick, 0,
                       0, stat.minor_faults, stat.major_faults}});
  take_io(kBytesRead, threads_io.read_bytes, latest.io.read_bytes);
  take_io(kBytesWritten, threads_io.write_bytes, latest.io.write_bytes);
  reaped = reaped.at_least(reaped_counts(latest, own));
}

void Member::take(const ProcessUse& use) {
  if (use.peak_rss_bytes != kUnknown) fed_peak_rss_bytes = use.peak_rss_bytes;
  raise(own[kCpuNanos], use.cpu_ns);
  if (use.user_ns != kUnknown && use.system_ns != kUnknown) {
    double share = use.system_ns > 0 ? double(use.system_ns) / double(use.user_ns + use.system_ns) : 0;
    auto system_ns = static_cast<int64_t>(double(own[kCpuNanos]) * share);
    raise(own[kSystemNanos], system_ns);
    raise(own[kUserNanos], own[kCpuNanos] - own[kSystemNanos]);
  }
  raise(own[kMinorFaultCount], use.minor_faults);
  raise(own[kMajorFaultCount], use.major_faults);
  take_io(kBytesRead, use.read_bytes, sum_if_known(use.read_bytes, use.reaped_read_bytes));
  take_io(kBytesWritten, use.write_bytes, sum_if_known(use.write_bytes, use.reaped_write_bytes));
  reaped = reaped.at_least({{sum_if_known(use.reaped_user_ns, use.reaped_system_ns), use.reaped_user_ns,
                             use.reaped_system_ns, 0, 0, use.reaped_minor_faults, use.reaped_major_faults}});
  has_exact_reaped |= use.reaped_user_ns != kUnknown;
  if (use.read_bytes == kUnknown) return;
  has_io = true;
  sample.io_error = 0;
}

void Member::set_name(const std::array<char, 16>& name) {
  if (std::string_view(name.data()) == sample.stat.name.data()) return;
  sample.stat.name = name;
  identity.version++;
  identity.due_ns = 0;
}

void Member::set_arguments(std::string_view arguments, bool are_cut) {
  if (identity.arguments ? *identity.arguments == arguments : arguments.empty()) return;
  identity.arguments = arguments.empty() ? nullptr : std::make_shared<const std::string>(arguments);
  identity.are_arguments_cut = are_cut;
  identity.version++;
}

void Member::set_uid(int64_t uid) {
  if (uid != kUnknown && std::exchange(identity.uid, uid) != uid) identity.version++;
}

// The file is empty for a kernel thread, for a zombie, and for a moment during an exec.
void Member::read_arguments() {
  UniqueFd file(open(process_path(process.thread_with_memory(), "cmdline").c_str(), O_RDONLY | O_CLOEXEC));
  char text[kMostArgumentBytes + 1];
  ssize_t length = file ? read(file.get(), text, sizeof text) : 0;
  if (length <= 0) return;
  set_arguments({text, std::min<size_t>(length, kMostArgumentBytes)}, length == sizeof text);
}

// The directory belongs to the effective user, even where its files are shown as root's.
void Member::read_user() {
  struct stat status {};
  if (stat(process_path(pid(), "").c_str(), &status) == 0) set_uid(status.st_uid);
}

void Member::read_peak() {
  TextBuffer& buffer = thread_buffer();
  if (buffer.read_once(process_path(process.thread_with_memory(), "status").c_str())) return;
  raise_peak(parse_peak_rss_bytes(buffer.text()).value_or(kUnknown));
}

// Until a child of vfork calls exec, the memory that it shows is its parent's.
void Member::raise_peak(int64_t rss_bytes) {
  if (!shares_memory) raise(peak_rss_bytes, rss_bytes);
}

}  // namespace isometer
