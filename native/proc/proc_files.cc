#include "proc/proc_files.h"

#include "reading/text.h"

namespace isometer {
namespace {

constexpr int kStateField = 3;
constexpr int kStartField = 22;
constexpr int64_t kExitingFlag = 0x4;             // PF_EXITING
constexpr int64_t kForkedWithoutExecFlag = 0x40;  // PF_FORKNOEXEC
constexpr int64_t kKernelThreadFlag = 0x200000;   // PF_KTHREAD

std::optional<int64_t> parse_amount(std::string_view word, int64_t most = INT64_MAX) {
  std::optional<int64_t> amount = parse_integer<int64_t>(word);
  return amount >= 0 && amount <= most ? amount : std::nullopt;
}

std::optional<int64_t> io_field(std::string_view text, std::string_view key) {
  return parse_amount(find_line(text, key));
}

// The number on a line of the status file, where a tab follows the key.
std::optional<int64_t> status_field(std::string_view text, std::string_view key) {
  size_t start = text.rfind(key);
  if (start == text.npos) return std::nullopt;
  text.remove_prefix(start + key.size());
  return parse_amount(take_word(text));
}

}  // namespace

std::optional<ProcessStat> parse_process_stat(std::string_view text) {
  // The name can hold any byte, parentheses included, but nothing after it holds one.
  size_t name_end = text.rfind(')');
  if (name_end == text.npos) return std::nullopt;
  size_t name_start = std::min(text.find('(') + 1, name_end);
  std::array<char, 16> name{};
  text.copy(name.data(), std::min(name_end - name_start, name.size() - 1), name_start);
  text.remove_prefix(name_end + 1);
  std::string_view state = take_word(text);
  if (state.size() != 1) return std::nullopt;

  int64_t fields[kStartField + 1];
  for (int field = kStateField + 1; field <= kStartField; field++) {
    std::optional<int64_t> value = parse_integer<int64_t>(take_word(text));
    if (!value) return std::nullopt;
    fields[field] = *value;
  }
  bool may_be_cut_short = text.empty();
  if (may_be_cut_short || fields[20] < 0) return std::nullopt;
  return ProcessStat{
      .name = name,
      .state = state[0],
      .parent = static_cast<pid_t>(fields[4]),
      .session = static_cast<pid_t>(fields[6]),
      .is_exiting = (fields[9] & kExitingFlag) != 0,
      .is_kernel_thread = (fields[9] & kKernelThreadFlag) != 0,
      .has_called_exec = fields[9] != 0 && (fields[9] & kForkedWithoutExecFlag) == 0,
      // Every child faults in a page, even one that takes less than a tick.
      .has_reaped = fields[11] > 0,
      .minor_faults = fields[10],
      .reaped_minor_faults = fields[11],
      .major_faults = fields[12],
      .reaped_major_faults = fields[13],
      .user_ticks = fields[14],
      .system_ticks = fields[15],
      .reaped_user_ticks = fields[16],
      .reaped_system_ticks = fields[17],
      .threads = fields[20],
      .start_ticks = fields[kStartField],
  };
}

std::optional<ProcessMemory> parse_process_memory(std::string_view statm) {
  std::optional<int64_t> virtual_pages = parse_amount(take_word(statm));
  std::optional<int64_t> resident_pages = parse_amount(take_word(statm));
  std::optional<int64_t> file_pages = parse_amount(take_word(statm));
  if (!virtual_pages || !resident_pages || !file_pages) return std::nullopt;
  return ProcessMemory{*virtual_pages, *resident_pages, *file_pages};
}

std::optional<ProcessIo> parse_process_io(std::string_view text) {
  std::optional<int64_t> read_bytes = io_field(text, "read_bytes:");
  std::optional<int64_t> write_bytes = io_field(text, "write_bytes:");
  if (!read_bytes || !write_bytes) return std::nullopt;
  return ProcessIo{*read_bytes, *write_bytes};
}

std::optional<int64_t> parse_peak_rss_bytes(std::string_view status) {
  std::optional<int64_t> kibibytes = status_field(status, "\nVmHWM:\t");
  return kibibytes && *kibibytes <= INT64_MAX / 1024 ? std::optional(*kibibytes * 1024) : std::nullopt;
}

std::optional<ContextSwitches> parse_context_switches(std::string_view status) {
  std::optional<int64_t> voluntary = status_field(status, "\nvoluntary_ctxt_switches:\t");
  std::optional<int64_t> involuntary = status_field(status, "\nnonvoluntary_ctxt_switches:\t");
  if (!voluntary || !involuntary) return std::nullopt;
  return ContextSwitches{*voluntary, *involuntary};
}

std::optional<Schedstat> parse_schedstat(std::string_view schedstat) {
  std::optional<int64_t> run_ns = parse_amount(take_word(schedstat));
  std::optional<int64_t> wait_ns = parse_amount(take_word(schedstat));
  if (!run_ns || !wait_ns) return std::nullopt;
  return Schedstat{*run_ns, *wait_ns};
}

std::optional<int64_t> parse_pss_bytes(std::string_view smaps_rollup) {
  std::string_view line = find_line(smaps_rollup, "Pss:");
  std::optional<int64_t> kibibytes = parse_amount(take_word(line), INT64_MAX / 1024);
  return kibibytes ? std::optional(*kibibytes * 1024) : std::nullopt;
}

// A start before the boot time of our time namespace is negative, and /proc wraps it at 2^64 ns.
int64_t monotonic_start_ns(const ProcessStat& stat) {
  uint64_t since_boot_ns = static_cast<uint64_t>(stat.start_ticks) * kNanosPerTick;
  // With the clocks read in this order, a delay between them makes the start earlier and never later.
  int64_t monotonic_ns = now_ns();
  return static_cast<int64_t>(since_boot_ns - now_ns(CLOCK_BOOTTIME) + monotonic_ns) | 1;
}

void parse_children(std::string_view text, std::vector<pid_t>& children) {
  for (std::string_view word; !(word = take_word(text)).empty();) {
    pid_t child = parse_integer<pid_t>(word).value_or(0);
    if (child > 0) children.push_back(child);
  }
}

}  // namespace isometer
