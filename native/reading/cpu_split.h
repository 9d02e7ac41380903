#pragma once

#include <algorithm>

namespace isometer {

// The kernel knows total CPU time exactly, but user and system time only from samples at ticks. This divides
// the first in the ratio of the second, such that neither part ever falls.
struct CpuSplit {
  double user_seconds = 0;
  double system_seconds = 0;

  void advance(double total_seconds, double user_ticks, double system_ticks) {
    double gained = total_seconds - user_seconds - system_seconds;
    if (gained <= 0) return;
    double system_goal = system_ticks > 0 ? total_seconds * system_ticks / (user_ticks + system_ticks) : 0;
    double system_gained = std::clamp(system_goal - system_seconds, 0.0, gained);
    system_seconds += system_gained;
    user_seconds += gained - system_gained;
  }
};

}  // namespace isometer
