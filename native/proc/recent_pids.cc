#include "proc/recent_pids.h"

#include <utility>

#include "reading/text.h"

namespace isometer {

std::optional<PidRange> RecentPids::advance() {
  TextBuffer& buffer = thread_buffer();
  int error = file_.read(buffer, [] { return Path{"/proc/sys/kernel/ns_last_pid"}; });
  std::string_view text = error ? "" : buffer.text();
  pid_t latest = parse_integer<pid_t>(take_word(text)).value_or(0);
  pid_t previous = std::exchange(previous_, latest);
  pid_t oldest = std::exchange(before_previous_, previous);
  if (oldest <= 0 || previous < oldest || latest < previous) return std::nullopt;
  return PidRange{oldest + 1, latest};
}

}  // namespace isometer
