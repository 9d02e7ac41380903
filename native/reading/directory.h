#pragma once

#include <dirent.h>
#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>
#include <cstddef>
#include <string_view>

#include "os/unique_fd.h"

namespace isometer {

inline UniqueFd open_directory(const char* path, int parent = AT_FDCWD) {
  return UniqueFd(openat(parent, path, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

// Calls `visit(entry)` for each entry but `.` and `..`. Unlike readdir it allocates nothing.
// Returns 0 or an errno.
template <typename Visit>
int for_each_dirent(int directory, Visit visit) {
  static_assert(offsetof(dirent, d_name) == 19, "dirent must have the layout of linux_dirent64");
  alignas(dirent) char entries[4096];
  for (;;) {
    long length = syscall(SYS_getdents64, directory, entries, sizeof entries);
    if (length <= 0) return length < 0 ? errno : 0;
    for (long offset = 0; offset < length;) {
      const auto* entry = reinterpret_cast<const dirent*>(entries + offset);
      offset += entry->d_reclen;
      std::string_view name = entry->d_name;
      if (name != "." && name != "..") visit(*entry);
    }
  }
}

// The same, with `visit(name, is_directory)`.
template <typename Visit>
int for_each_entry(int directory, Visit visit) {
  return for_each_dirent(directory,
                         [&](const dirent& entry) { visit(entry.d_name, entry.d_type == DT_DIR); });
}

template <typename Visit>
int for_each_entry(const char* path, Visit visit) {
  UniqueFd directory = open_directory(path);
  return directory ? for_each_entry(directory.get(), visit) : errno;
}

}  // namespace isometer
