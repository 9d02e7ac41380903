#pragma once

#include <sys/utsname.h>

#include <string_view>

namespace isometer {

// Whether the kernel is gVisor, which writes zeros or invented numbers in /proc for what it does not count.
// Every release gives the same made-up build date, and recent ones also name themselves. The same test is in
// lib/common/platform.ts.
inline bool is_gvisor() {
  static const bool answer = [] {
    utsname system{};
    uname(&system);
    return std::string_view(system.version) == "#1 SMP Sun Jan 10 15:06:54 PST 2016" ||
           std::string_view(system.release).ends_with("-gvisor");
  }();
  return answer;
}

}  // namespace isometer
