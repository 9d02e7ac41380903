#pragma once

#include <fcntl.h>
#include <sys/mman.h>

#include <cstdlib>
#include <string_view>

#include "os/unique_fd.h"

// A regular file with no name.
struct MemoryFile {
  explicit MemoryFile(std::string_view text = "") { append(text); }

  void append(std::string_view text) {
    if (pwrite(file.get(), text.data(), text.size(), end) != std::ssize(text)) std::abort();
    end += text.size();
  }
  // The writer keeps its place, unless it also sets `end`.
  void truncate() const {
    if (ftruncate(file.get(), 0) < 0) std::abort();
  }
  isometer::UniqueFd open() const { return isometer::UniqueFd(fcntl(file.get(), F_DUPFD_CLOEXEC, 0)); }

  isometer::UniqueFd file{memfd_create("test", MFD_CLOEXEC)};
  off_t end = 0;
};
