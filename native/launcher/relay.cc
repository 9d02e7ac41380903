#include "launcher/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "os/system_error.h"

namespace isometer {
namespace {

constexpr int kRetryMicros = 100'000;
constexpr size_t kStackBytes = 256 * 1024;
constexpr int64_t kBytesPerBlock = 512;

int64_t bytes_written_by_this_thread() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_oublock * kBytesPerBlock;
}

// Without O_APPEND, which splice refuses.
UniqueFd open_log(const std::string& path) {
  UniqueFd log(open(path.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  struct stat status {};
  if (fstat(log.get(), &status) != 0 || !S_ISREG(status.st_mode)) log.reset();
  return log;
}

}  // namespace

void Relay::make_pipe(const std::string& pipe, int descriptor) {
  // The mode lets a workload of another user open /dev/stderr. The pipe's directory is private.
  if (mkfifo(pipe.c_str(), 0600) != 0 || chmod(pipe.c_str(), 0666) != 0) {
    throw SystemError(errno, "mkfifo", pipe);
  }
  UniqueFd both_ends(open(pipe.c_str(), O_RDWR | O_CLOEXEC));
  if (!both_ends || dup2(both_ends.get(), descriptor) < 0) throw SystemError(errno, "open", pipe);
}

void Relay::start(const std::string& pipe, const std::string& log) {
  if (pipe_) return;
  // As a writer too, so that the pipe never hangs up.
  pipe_.reset(open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!pipe_ && errno == ENOENT) return;
  if (!pipe_) throw SystemError(errno, "open", pipe);
  log_ = open_log(log);

  // On a thread, so that a slow disk holds up no time limit and no signal.
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
  auto body = [](void* relay) -> void* { return static_cast<Relay*>(relay)->run(), nullptr; };
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, body, this);
  pthread_attr_destroy(&attributes);
  if (error) throw SystemError(error, "pthread_create");
}

void Relay::run() {
  for (;;) {
    pollfd source{pipe_.get(), POLLIN, 0};
    poll(&source, 1, -1);
    if (!flush()) usleep(kRetryMicros);
  }
}

bool Relay::flush() {
  if (!pipe_) return true;
  pthread_mutex_lock(&mutex_);
  int64_t written_before = bytes_written_by_this_thread();
  int left = 0;
  ioctl(pipe_.get(), FIONREAD, &left);
  while (left > 0) {
    // Someone may have appended to the log, or rotated it by truncation.
    lseek(log_.get(), 0, SEEK_END);
    ssize_t moved = splice(pipe_.get(), nullptr, log_.get(), nullptr, left, SPLICE_F_NONBLOCK);
    if (moved > 0) {
      left -= moved;
    } else if (moved == 0 || errno == EAGAIN) {
      left = 0;
    } else if (errno == ENOSPC || errno == EDQUOT || errno == ENOMEM) {
      break;
    } else {
      // Some file systems cannot splice. What cannot be written either is dropped, or the workload would
      // block.
      char bytes[4096];
      ssize_t count = read(pipe_.get(), bytes, sizeof bytes);
      left = count > 0 ? left - count : 0;
      if (count > 0 && write(log_.get(), bytes, count) < 0) continue;
    }
  }
  written_bytes_ += bytes_written_by_this_thread() - written_before;
  pthread_mutex_unlock(&mutex_);
  return left <= 0;
}

int64_t Relay::written_bytes() const {
  pthread_mutex_lock(&mutex_);
  int64_t bytes = written_bytes_;
  pthread_mutex_unlock(&mutex_);
  return bytes;
}

}  // namespace isometer
