#include "output/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <climits>
#include <cstdio>
#include <cstdlib>

#include "os/system_error.h"

namespace isometer {

void OutputFile::open(std::string path, Existing existing, off_t kept_bytes, mode_t mode) {
  post([=, this] {
    path_ = path;
    int flags = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY;
    if (existing == Existing::kUnlink) {
      if (unlink(path.c_str()) != 0 && errno != ENOENT) fail("unlink");
      flags |= O_EXCL;
    }
    struct stat status {};
    if (stat(path.c_str(), &status) == 0) {
      std::lock_guard lock(mutex_);
      state_.mode = status.st_mode;
    }
    UniqueFd fd(::open(path.c_str(), flags, mode));
    if (!fd || fstat(fd.get(), &status) != 0) fail("open");
    if (S_ISREG(status.st_mode)) {
      if (existing == Existing::kRefuse && status.st_size > 0) throw SystemError(EEXIST, "open", path);
      if (status.st_size != kept_bytes && ftruncate(fd.get(), kept_bytes) != 0) fail("ftruncate");
      if (char real[PATH_MAX]; realpath(path.c_str(), real)) path_ = real;
      is_own_regular_file_ = true;
      whole_bytes_ = kept_bytes;
    }
    fd_ = std::move(fd);
    std::lock_guard lock(mutex_);
    state_.mode = status.st_mode;
    state_.path = path_;
  });
}

void OutputFile::share(int fd) {
  post([fd, this] {
    fd_.reset(fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
    if (!fd_) fail("dup");
  });
}

void OutputFile::append(std::string message) {
  auto bytes = static_cast<int64_t>(message.size());
  post([text = std::move(message), this] { write_all(text); });
  std::lock_guard lock(mutex_);
  state_.backlog_bytes += bytes;
}

void OutputFile::sync() {
  post([this] {
    if (!is_own_regular_file_) return;
    if (fdatasync(fd_.get()) != 0) fail("fdatasync");
    if (!std::exchange(name_is_unsynced_, false)) return;
    std::string parent = path_.substr(0, path_.rfind('/') + 1) + ".";
    UniqueFd directory(::open(parent.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
    if (!directory || fsync(directory.get()) != 0) throw SystemError(errno, "fsync", parent);
  });
}

void OutputFile::rename(std::string path) {
  post([path, this] {
    if (::rename(path_.c_str(), path.c_str()) != 0) fail("rename");
    path_ = path;
    is_renamed_ = name_is_unsynced_ = true;
    std::lock_guard lock(mutex_);
    state_.path = path;
  });
}

void OutputFile::chmod(mode_t mode) {
  post([mode, this] {
    if (is_own_regular_file_ && fchmod(fd_.get(), mode) != 0) fail("fchmod");
  });
}

void OutputFile::close(bool is_temporary) {
  // A network file system may report a failed write only here.
  post([this] {
    if (fd_ && ::close(fd_.release()) != 0) fail("close");
  });
  strand_->post([is_temporary, self = shared_from_this()] {
    self->fd_.reset();
    bool is_own = std::exchange(self->is_own_regular_file_, false);
    if (is_temporary && is_own && !self->is_renamed_) unlink(self->path_.c_str());
  });
}

OutputFile::State OutputFile::state() {
  std::lock_guard lock(mutex_);
  State state = state_;
  if (state.failure) state.backlog_bytes = 0;
  return state;
}

void OutputFile::post(std::function<void()> step) {
  strand_->post([self = shared_from_this(), run = std::move(step)] {
    // Only steps set it, so it needs no lock here.
    if (self->state_.failure) return;
    try {
      run();
    } catch (const std::exception&) {
      std::lock_guard lock(self->mutex_);
      self->state_.failure = std::current_exception();
    }
  });
}

void OutputFile::write_all(const std::string& message) {
  // A write to a pipe returns only when all of it has been taken. In pieces, a slow reader shows progress.
  size_t piece = is_own_regular_file_ ? message.size() : PIPE_BUF;
  for (size_t done = 0; done < message.size();) {
    ssize_t count = write(fd_.get(), message.data() + done, std::min(piece, message.size() - done));
    if (count >= 0) {
      done += count;
      std::lock_guard lock(mutex_);
      state_.backlog_bytes -= count;
      state_.written_bytes += count;
    } else if (errno == EAGAIN) {
      pollfd writable{fd_.get(), POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      SystemError error(errno, "write", path_);
      if (is_own_regular_file_ && ftruncate(fd_.get(), whole_bytes_) != 0) fail("ftruncate");
      throw error;
    }
  }
  whole_bytes_ += message.size();
}

void OutputFile::fail(const char* call) const { throw SystemError(errno, call, path_); }

}  // namespace isometer
