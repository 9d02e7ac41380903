#include "perf/hotplug.h"

#include <atomic>
#include <mutex>

#include "os/clock.h"
#include "os/files.h"

namespace isometer {

uint64_t hotplug_generation() {
  struct State {
    std::atomic<int64_t> next_look_ns{0};
    std::atomic<uint64_t> generation{0};
    std::mutex mutex;
    std::string online;
  };
  // Never destroyed: a sampler may still run while the process exits.
  static auto& state = *new State;
  int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
  if (now < state.next_look_ns) return state.generation;

  std::lock_guard lock(state.mutex);
  std::optional<std::string> online = read_file("/sys/devices/system/cpu/online");
  if (online && *online != state.online) {
    state.online = *online;
    state.generation++;
  }
  state.next_look_ns = now + kNanosPerSecond / 4;
  return state.generation;
}

}  // namespace isometer
