#include "perf/hotplug.h"

#include <atomic>
#include <cstdlib>
#include <mutex>

#include "os/clock.h"
#include "os/files.h"

namespace isometer {
namespace {

struct State {
  std::atomic<int64_t> read_ns{-kNanosPerSecond};
  std::atomic<uint64_t> generation{0};
  std::mutex mutex;
  std::vector<int> online;
};

State& shared_state() {
  // Never destroyed: a sampler may still run while the process exits.
  static auto& state = *new State;
  return state;
}

std::vector<int> read_cpu_list(const char* path) {
  std::vector<int> cpus;
  std::string list = read_file(path).value_or("");
  // As in "0-3,6".
  for (char* at = list.data(); *at >= '0' && *at <= '9'; at += *at == ',') {
    long first = strtol(at, &at, 10);
    long last = *at == '-' ? strtol(at + 1, &at, 10) : first;
    for (long cpu = first; cpu <= last; cpu++) cpus.push_back(static_cast<int>(cpu));
  }
  return cpus;
}

}  // namespace

std::vector<int> online_cpus() { return read_cpu_list("/sys/devices/system/cpu/online"); }

std::vector<int> present_cpus() { return read_cpu_list("/sys/devices/system/cpu/present"); }

uint64_t hotplug_generation(int64_t max_age_ns) {
  State& state = shared_state();
  int64_t now = now_ns(CLOCK_MONOTONIC_COARSE);
  if (now - state.read_ns <= max_age_ns) return state.generation;

  std::lock_guard lock(state.mutex);
  std::vector<int> online = online_cpus();
  if (!online.empty() && online != state.online) {
    state.online = std::move(online);
    state.generation++;
  }
  state.read_ns = now;
  return state.generation;
}

CpuList last_cpu_list() {
  State& state = shared_state();
  std::lock_guard lock(state.mutex);
  return {state.generation, state.online};
}

}  // namespace isometer
