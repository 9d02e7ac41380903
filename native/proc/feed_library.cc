#include "proc/feed_library.h"

#include <dlfcn.h>

#include <cerrno>
#include <string>

namespace isometer {
namespace {

constexpr const char* kLibrary = "isometer-trace.so";

// The library is never unloaded, since a thread of its own may outlive its last feed.
decltype(&isometer_open_process_feed) load() {
  Dl_info addon{};
  if (!dladdr(kLibrary, &addon) || !addon.dli_fname) return nullptr;
  std::string path = addon.dli_fname;
  path.erase(path.rfind('/') + 1).append(kLibrary);
  void* library = dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  void* entry = library ? dlsym(library, "isometer_open_process_feed") : nullptr;
  return reinterpret_cast<decltype(&isometer_open_process_feed)>(entry);
}

}  // namespace

std::unique_ptr<ProcessFeed> open_process_feed(const ProcessFeedOptions& options, FeedFailure& failure) {
  static const auto open = load();
  if (!open) failure = {ELIBACC, kLibrary};
  return std::unique_ptr<ProcessFeed>(open ? open(options, failure) : nullptr);
}

}  // namespace isometer
