#pragma once

#include <sys/types.h>

#include <cstdint>
#include <exception>
#include <functional>
#include <memory>
#include <mutex>
#include <string>

#include "os/unique_fd.h"
#include "output/strand.h"

namespace isometer {

// A file that grows by whole messages. Each call only queues a step, so none blocks. Once a step has failed,
// the later ones are skipped, but for `close` and `notify`.
class OutputFile : public std::enable_shared_from_this<OutputFile> {
 public:
  // What `open` does with a regular file that holds something.
  enum class Existing { kRefuse, kCut, kUnlink };

  struct State {
    // Of the messages that are queued, and not yet written or skipped.
    int64_t backlog_bytes = 0;
    int64_t written_bytes = 0;
    // As in `struct stat`. That of a FIFO is known while `open` waits for its reader.
    mode_t mode = 0;
    // Empty until `open` has succeeded, which resolves a regular file's symbolic links. `rename` changes it.
    std::string path;
    std::exception_ptr failure;
  };

  // The steps of files that share a strand are taken in the order in which they were queued.
  explicit OutputFile(std::shared_ptr<Strand> strand) : strand_(std::move(strand)) {}

  // kRefuse fails with EEXIST. kCut keeps the first `kept_bytes`.
  void open(std::string path, Existing existing, off_t kept_bytes, mode_t mode);
  // In place of `open`, for a descriptor that others may write to as well. Such a file is never cut back.
  void share(int fd);
  // If it fails, a regular file is cut back to its last whole message.
  void append(std::string message);
  // Makes the content durable, and the name too after a `rename`.
  void sync();
  void rename(std::string path);
  // It leaves alone anything but a regular file that `open` opened.
  void chmod(mode_t mode);
  // A temporary file that `open` opened is unlinked, unless it has been renamed.
  void close(bool is_temporary);
  // Calls `done`, on another thread, after the steps so far.
  void notify(std::function<void()> done) { strand_->post(std::move(done)); }

  State state();
  const std::shared_ptr<Strand>& strand() const { return strand_; }

 private:
  void post(std::function<void()> step);
  void write_all(const std::string& message);
  [[noreturn]] void fail(const char* call) const;

  std::shared_ptr<Strand> strand_;
  std::mutex mutex_;
  State state_;
  // Only steps touch the rest.
  UniqueFd fd_;
  std::string path_;
  bool is_own_regular_file_ = false;
  bool is_renamed_ = false;
  bool name_is_unsynced_ = false;
  off_t whole_bytes_ = 0;
};

}  // namespace isometer
