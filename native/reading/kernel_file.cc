#include "reading/kernel_file.h"

#include <fcntl.h>

#include <algorithm>
#include <atomic>
#include <cerrno>

#include "os/descriptor_limit.h"

namespace isometer {
namespace {

constexpr size_t kChunkBytes = 4096;

std::atomic<rlim_t> files_kept{0};

bool take_from_budget(const UniqueFd& file) {
  constexpr rlim_t kRoomyLimit = 8192;
  rlim_t limit = descriptor_limit();
  if (static_cast<rlim_t>(file.get()) >= descriptor_ceiling(limit)) return false;
  if (files_kept++ < limit / (limit < kRoomyLimit ? 4 : 2)) return true;
  files_kept--;
  return false;
}

}  // namespace

int TextBuffer::read(int fd, size_t longest_line) {
  length_ = 0;
  for (;;) {
    if (bytes_.size() < length_ + kChunkBytes) bytes_.resize(2 * (length_ + kChunkBytes));
    ssize_t count = TEMP_FAILURE_RETRY(pread(fd, &bytes_[length_], bytes_.size() - length_, length_));
    if (count < 0) return errno;
    length_ += count;
    if (static_cast<size_t>(count) < kChunkBytes - longest_line) return 0;
  }
}

int TextBuffer::read_once(const char* path, int directory, size_t longest_line) {
  UniqueFd file(openat(directory < 0 ? AT_FDCWD : directory, path, O_RDONLY | O_CLOEXEC));
  return file ? read(file.get(), longest_line) : errno;
}

TextBuffer& thread_buffer() {
  thread_local TextBuffer buffer;
  return buffer;
}

Path::Path(std::initializer_list<std::string_view> parts) {
  size_t length = 0;
  for (std::string_view part : parts) {
    if (length + part.size() >= sizeof text_) {
      length = 0;
      break;
    }
    length += part.copy(text_ + length, part.size());
  }
  text_[length] = '\0';
}

KernelFile::~KernelFile() {
  if (fd_) files_kept--;
}

int KernelFile::pin(const Path& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return errno;
  if (take_from_budget(file)) fd_ = std::move(file);
  return 0;
}

int KernelFile::open_and_read(TextBuffer& buffer, const char* path, int directory) {
  UniqueFd file(openat(directory < 0 ? AT_FDCWD : directory, path, O_RDONLY | O_CLOEXEC));
  if (!file) return errno;
  int error = buffer.read(file.get(), longest_line_);
  if (!error && may_keep_ && take_from_budget(file)) fd_ = std::move(file);
  return error;
}

}  // namespace isometer
