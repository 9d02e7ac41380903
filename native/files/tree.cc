#include "files/tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <cstdio>
#include <memory>
#include <string_view>
#include <unordered_set>

#include "os/clock.h"
#include "os/files.h"
#include "os/system_error.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

// Each level holds a descriptor.
constexpr int kDeepestMeasured = 128;
constexpr int kDeepestDeleted = 16;
constexpr int64_t kBytesPerBlock = 512;

// O_PATH opens a directory that cannot be read, too.
UniqueFd reach(int parent, const char* name) {
  UniqueFd directory(openat(parent, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
  if (!directory) throw SystemError(errno, "open", name);
  return directory;
}

// A bind mount has the device number of its source, so that serves only where there is no mount id.
int64_t mount_of(int directory) {
  constexpr std::string_view kKey = "mnt_id:";
  auto info = read_file("/proc/self/fdinfo/" + std::to_string(directory));
  // Not as ENOENT, which would pass for a tree that is gone already.
  if (!info && errno == ENOENT) throw std::runtime_error("/proc does not show this process. Mount /proc");
  if (!info) throw SystemError(errno, "read", "/proc/self/fdinfo");
  if (size_t at = info->find(kKey); at != info->npos) return atoll(info->c_str() + at + kKey.size());
  struct stat status {};
  fstat(directory, &status);
  return status.st_dev;
}

template <typename Visit>
void for_each_entry(int directory, const char* name, const Cancelled& cancelled, Visit visit) {
  UniqueFd readable(openat(directory, ".", O_RDONLY | O_CLOEXEC));
  std::unique_ptr<DIR, int (*)(DIR*)> listing(readable ? fdopendir(readable.get()) : nullptr, closedir);
  if (!listing) throw SystemError(errno, "opendir", name);
  readable.release();
  while (const dirent* entry = readdir(listing.get())) {
    if (cancelled) throw SystemError(ECANCELED, "readdir", name);
    std::string_view child = entry->d_name;
    if (child != "." && child != "..") visit(entry->d_name);
  }
}

struct Measurement {
  const Cancelled& cancelled;
  int64_t mount;
  std::unordered_set<ino_t> linked = {};
  int64_t bytes = 0;

  void add_contents(int directory, const char* name, int depth) {
    for_each_entry(directory, name, cancelled, [&](const char* child) {
      struct stat status {};
      if (fstatat(directory, child, &status, AT_SYMLINK_NOFOLLOW) != 0) return;
      bool is_directory = S_ISDIR(status.st_mode);
      if (!is_directory && status.st_nlink > 1 && !linked.insert(status.st_ino).second) return;
      bytes += status.st_blocks * kBytesPerBlock;
      if (!is_directory || depth == kDeepestMeasured) return;
      try {
        UniqueFd inner = reach(directory, child);
        if (mount_of(inner.get()) == mount) add_contents(inner.get(), child, depth + 1);
      } catch (const SystemError&) {
        if (cancelled) throw;
      }
    });
  }
};

class Deletion {
 public:
  Deletion(int64_t mount, const Cancelled& cancelled) : mount_(mount), cancelled_(cancelled) {}

  void run(int parent, const char* name) {
    remove(parent, name, 0);
    if (cancelled_) throw SystemError(ECANCELED, "unlink", name);
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  void remove(int parent, const char* name, int depth) {
    try {
      if (unlinkat(parent, name, 0) == 0) return;
      int error = errno;
      struct stat status {};
      if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW) != 0 || !S_ISDIR(status.st_mode)) {
        throw SystemError(error, "unlink", name);
      }
      remove_directory(parent, name, depth);
    } catch (const std::exception& error) {
      auto* system_error = dynamic_cast<const SystemError*>(&error);
      if (!failure_ && !(system_error && system_error->number == ENOENT)) failure_ = std::current_exception();
    }
  }

  void remove_directory(int parent, const char* name, int depth) {
    UniqueFd directory = reach(parent, name);
    if (mount_of(directory.get()) != mount_) {
      throw std::runtime_error("a file system is mounted in it. Unmount that");
    }
    // Build tools leave read-only directories, such as Go's module cache.
    chmod(("/proc/self/fd/" + std::to_string(directory.get())).c_str(), 0700);
    if (depth == 0) root_ = directory.get();
    if (depth == kDeepestDeleted) return hoist(parent, name);
    do {
      if (depth == 0) hoisted_ = false;
      for_each_entry(directory.get(), name, cancelled_,
                     [&](const char* child) { remove(directory.get(), child, depth + 1); });
    } while (depth == 0 && hoisted_);
    if (unlinkat(parent, name, AT_REMOVEDIR) != 0) throw SystemError(errno, "rmdir", name);
  }

  // Moves a deep directory up into the root, which is then listed again.
  void hoist(int parent, const char* name) {
    std::string unique = "deep-" + std::to_string(now_ns(CLOCK_REALTIME)) + "-" + std::to_string(hoists_++);
    if (renameat(parent, name, root_, unique.c_str()) != 0) throw SystemError(errno, "rename", name);
    hoisted_ = true;
  }

  int64_t mount_;
  const Cancelled& cancelled_;
  int root_ = -1;
  bool hoisted_ = false;
  size_t hoists_ = 0;
  std::exception_ptr failure_;
};

}  // namespace

int64_t measure_tree(const std::string& path, const Cancelled& cancelled) {
  UniqueFd top = reach(AT_FDCWD, path.c_str());
  Measurement measurement{cancelled, mount_of(top.get())};
  measurement.add_contents(top.get(), path.c_str(), 0);
  return measurement.bytes;
}

void delete_tree(const std::string& top, const std::string& path, const Cancelled& cancelled) {
  try {
    // The slash lets `top` itself be a link.
    UniqueFd parent = reach(AT_FDCWD, (top + "/").c_str());
    for (size_t start = 0;;) {
      size_t end = path.find('/', start);
      std::string name = path.substr(start, end - start);
      if (top.empty() || name.empty() || name == "." || name == "..")
        throw SystemError(EINVAL, "unlink", path);
      if (end == path.npos)
        return Deletion(mount_of(parent.get()), cancelled).run(parent.get(), name.c_str());
      parent = reach(parent.get(), name.c_str());
      start = end + 1;
    }
  } catch (const SystemError& error) {
    if (error.number != ENOENT) throw;
  }
}

}  // namespace isometer
