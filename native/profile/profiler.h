#pragma once

#include <sys/types.h>

#include <cstdint>
#include <span>
#include <string_view>

#include "perf/counter_spec.h"
#include "proc/process_feed.h"

// The interface between the addon and the profiler in isometer-trace.so. No object of the standard library
// that owns memory crosses it.
namespace isometer {

struct ProfilerOptions {
  // The roots of trees, or else the directories of cgroups. With neither, the host is sampled.
  std::span<const pid_t> roots = {};
  std::span<const char* const> cgroups = {};
  // The roots themselves are not sampled.
  bool roots_are_launchers = false;
  // The event. A hybrid CPU has an encoding for each type of core.
  std::span<const CounterSpec> encodings = {};
  uint64_t rate_hz = 0;
  // For each CPU. With 0 it follows the rate and the number of CPUs.
  size_t ring_bytes = 0;
};

// What the kernel allowed.
struct ProfilerSetup {
  bool samples_kernel = true;
  // A sample weighs what its event has counted since the last. A clock's period is fixed, and does as well.
  // The kernel keeps changing that of any other event, and what a sample says of it can be far off.
  bool weighs_by_count = false;
  size_t stack_bytes = 0;
  size_t ring_bytes = 0;
  // Threads of the trees that were there at the start, and whose events could not be opened.
  size_t unfollowed_threads = 0;
};

// lib/profile/model.ts has the same order.
enum class FrameKind { kNative, kKernel, kJavaScript, kJit, kMark };

// Samples, with the tables that they point into. lib/native/stack-sampler.ts gives the layout of the rows.
struct ChunkView {
  int64_t from_ns = 0;
  int64_t to_ns = 0;
  std::string_view texts = {};
  std::span<const double> frames = {}, threads = {}, stacks = {}, samples = {};
  uint64_t lost = 0;
  bool is_throttled = false;
  bool hides_kernel_names = false;
  bool misses_privileged_program = false;
  bool lacks_descriptors = false;
};

// Samples stacks. A thread of its own unwinds and names them. Destroying it never waits for that thread.
class Profiler {
 public:
  virtual ~Profiler() = default;

  virtual ProfilerSetup setup() const = 0;

  // What has been unwound since the last call. It is valid until the next. It does not block.
  virtual ChunkView take() = 0;

  // Stops sampling, and waits until the last samples can be taken. Another thread may take meanwhile.
  virtual void finish() = 0;
};

// Within isometer-trace.so. Throws a SystemError.
Profiler* start_profiler(const ProfilerOptions& options);

}  // namespace isometer

// An entry point of isometer-trace.so. It returns null and sets `failure`, or a profiler that the caller
// deletes.
extern "C" __attribute__((visibility("default"))) isometer::Profiler* isometer_open_profiler(
    const isometer::ProfilerOptions& options, isometer::FeedFailure& failure);
