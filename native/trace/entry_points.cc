#include <dlfcn.h>

#include <system_error>

#include "os/seccomp.h"
#include "os/system_error.h"
#include "proc/process_feed.h"
#include "profile/profiler.h"
#include "trace/bpf/bpf_feed.h"
#include "trace/perf/perf_feed.h"

namespace isometer {
namespace {

// The launcher lies beside this library.
std::string launcher_path() {
  Dl_info library{};
  dladdr(reinterpret_cast<void*>(&launcher_path), &library);
  std::string path = library.dli_fname ? library.dli_fname : "";
  return path.substr(0, path.rfind('/') + 1) + "isometer-launcher";
}

// No exception may cross into the addon, which has another copy of the C++ runtime.
template <typename Open>
auto guarded(FeedFailure& failure, Open open) -> decltype(open()) {
  try {
    // This library has its own copy of the seccomp guard, which the addon's setting does not reach.
    try_calls_with(launcher_path());
    return open();
  } catch (const SystemError& error) {
    failure = {error.number, error.syscall};
  } catch (const std::system_error& error) {
    failure = {error.code().value(), "pthread_create"};
  } catch (const std::bad_alloc&) {
    failure = {ENOMEM, "malloc"};
  }
  return nullptr;
}

}  // namespace
}  // namespace isometer

using namespace isometer;

ProcessFeed* isometer_open_process_feed(const ProcessFeedOptions& options, FeedFailure& failure) {
  return guarded(failure, [&] {
    return options.kind == ProcessFeedOptions::kBpf ? open_bpf_feed(options, failure)
                                                    : open_perf_feed(options);
  });
}

Profiler* isometer_open_profiler(const ProfilerOptions& options, FeedFailure& failure) {
  return guarded(failure, [&] { return start_profiler(options); });
}
