#pragma once

#include <sys/mman.h>

#include <cstddef>

#include "os/system_error.h"

namespace isometer::bpf {

// Mapped memory that is unmapped with it, and that a child of this process does not get.
class Mapping {
 public:
  // The arguments are those of mmap(2). Throws a SystemError.
  Mapping(size_t size, int protection, int flags, int fd = -1, off_t offset = 0)
      : start_(mmap(nullptr, size, protection, flags, fd, offset)), size_(size) {
    if (start_ == MAP_FAILED) throw SystemError(errno, "mmap");
    madvise(start_, size_, MADV_DONTFORK);
  }
  Mapping(const Mapping&) = delete;
  Mapping& operator=(const Mapping&) = delete;
  ~Mapping() { munmap(start_, size_); }

  template <typename Value>
  Value* as() const {
    return static_cast<Value*>(start_);
  }

 private:
  void* start_;
  size_t size_;
};

}  // namespace isometer::bpf
