#pragma once

#include <climits>
#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

// The kernel hands out a list a page at a time, less the line that did not fit. So a read that leaves room
// for the file's longest line is the last, which saves the call that would find the end.
constexpr size_t kShortLineBytes = 64;
constexpr size_t kLongLineBytes = 512;

// Holds the text of the file read last. It grows to the largest and then allocates no more.
class TextBuffer {
 public:
  // Both return 0 or an errno. `read_once` opens and closes `path`, which may be relative to `directory`.
  int read(int fd, size_t longest_line = kShortLineBytes);
  int read_once(const char* path, int directory = -1, size_t longest_line = kShortLineBytes);

  std::string_view text() const { return {bytes_.data(), length_}; }

 private:
  std::vector<char> bytes_;
  size_t length_ = 0;
};

// The buffer of the calling thread, which all readers on it share.
TextBuffer& thread_buffer();

// A path joined on the stack. One that is too long comes out empty, and so fails to open.
class Path {
 public:
  Path(std::initializer_list<std::string_view> parts);
  const char* c_str() const { return text_; }

 private:
  char text_[PATH_MAX];
};

// A file of /proc or of a cgroup that is read again and again. It stays open while such files hold less than
// a quarter of the process's descriptor limit, or half of a roomy one. Beyond that it is opened for each
// read.
class KernelFile {
 public:
  KernelFile() = default;
  explicit KernelFile(uint16_t longest_line) : longest_line_(longest_line) {}
  KernelFile(KernelFile&&) = default;
  ~KernelFile();

  // Opens the file without reading it. Returns 0 or an errno.
  int pin(const Path& path);

  // From now on it is opened for each read.
  void never_keep() { may_keep_ = false; }

  bool is_open() const { return static_cast<bool>(fd_); }

  // Returns 0 or an errno. `make_path` is called only if the file has to be opened.
  template <typename MakePath>
  int read(TextBuffer& buffer, MakePath make_path) {
    return fd_ ? buffer.read(fd_.get(), longest_line_) : open_and_read(buffer, make_path().c_str());
  }

  int read_at(TextBuffer& buffer, int directory, const char* name) {
    return fd_ ? buffer.read(fd_.get(), longest_line_) : open_and_read(buffer, name, directory);
  }

 private:
  int open_and_read(TextBuffer& buffer, const char* path, int directory = -1);

  UniqueFd fd_;
  uint16_t longest_line_ = kShortLineBytes;
  bool may_keep_ = true;
};

}  // namespace isometer
