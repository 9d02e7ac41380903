#include "proc/trace_library.h"

#include <dlfcn.h>

#include <cerrno>
#include <string>

namespace isometer {
namespace {

constexpr const char* kLibrary = "isometer-trace.so";

// The library is never unloaded, since a thread of its own may outlive what it opened.
void* load() {
  Dl_info addon{};
  if (!dladdr(kLibrary, &addon) || !addon.dli_fname) return nullptr;
  std::string path = addon.dli_fname;
  path.erase(path.rfind('/') + 1).append(kLibrary);
  return dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
}

template <typename Opened, typename Options>
std::unique_ptr<Opened> open_with(const char* entry_point, const Options& options, FeedFailure& failure) {
  static void* const library = load();
  auto open = reinterpret_cast<Opened* (*)(const Options&, FeedFailure&)>(
      library ? dlsym(library, entry_point) : nullptr);
  if (!open) failure = {ELIBACC, kLibrary};
  return std::unique_ptr<Opened>(open ? open(options, failure) : nullptr);
}

}  // namespace

std::unique_ptr<ProcessFeed> open_process_feed(const ProcessFeedOptions& options, FeedFailure& failure) {
  return open_with<ProcessFeed>("isometer_open_process_feed", options, failure);
}

std::unique_ptr<Profiler> open_profiler(const ProfilerOptions& options, FeedFailure& failure) {
  return open_with<Profiler>("isometer_open_profiler", options, failure);
}

}  // namespace isometer
