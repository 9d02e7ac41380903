#include "launcher/relay.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/eventfd.h>
#include <sys/ioctl.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "os/system_error.h"

namespace isometer {
namespace {

constexpr int kRetryMillis = 100;
constexpr size_t kStackBytes = 256 * 1024;
constexpr int64_t kBytesPerBlock = 512;

int64_t bytes_written_by_this_thread() {
  rusage usage{};
  getrusage(RUSAGE_THREAD, &usage);
  return usage.ru_oublock * kBytesPerBlock;
}

// Whether anyone could still read the file.
bool is_linked_file(int descriptor) {
  struct stat status {};
  return fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0;
}

}  // namespace

Relay::~Relay() {
  finish();
  if (flush() || fork() != 0) return;
  // Locks and the owner's socket must close with the launcher.
  for (int descriptor = 0; descriptor < FD_SETSIZE; descriptor++) {
    if (descriptor != pipe_.get() && descriptor != log_.get()) close(descriptor);
  }
  while (!flush() && is_linked_file(log_.get())) poll(nullptr, 0, kRetryMillis);
  _exit(0);
}

void Relay::make_pipe(const std::string& pipe, int descriptor) {
  // The mode lets a workload of another user open /dev/stderr. The pipe's directory is private.
  if (mkfifo(pipe.c_str(), 0600) != 0 || chmod(pipe.c_str(), 0666) != 0) {
    throw SystemError(errno, "mkfifo", pipe);
  }
  UniqueFd both_ends(::open(pipe.c_str(), O_RDWR | O_CLOEXEC));
  if (!both_ends || dup2(both_ends.get(), descriptor) < 0) throw SystemError(errno, "open", pipe);
}

void Relay::open(const std::string& pipe, const std::string& log) {
  if (pipe_) return;
  // As a writer too, so that the pipe never hangs up.
  pipe_.reset(::open(pipe.c_str(), O_RDWR | O_NONBLOCK | O_CLOEXEC));
  if (!pipe_ && errno == ENOENT) return;
  if (!pipe_) throw SystemError(errno, "open", pipe);
  // Without O_APPEND, which splice refuses.
  log_.reset(::open(log.c_str(), O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
  if (!is_linked_file(log_.get())) log_.reset();
}

void Relay::start() {
  if (!pipe_ || thread_) return;
  stop_.reset(eventfd(0, EFD_CLOEXEC));
  if (!stop_) throw SystemError(errno, "eventfd");
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, kStackBytes);
  auto body = [](void* relay) -> void* {
    static_cast<Relay*>(relay)->run();
    return nullptr;
  };
  pthread_t thread;
  int error = pthread_create(&thread, &attributes, body, this);
  pthread_attr_destroy(&attributes);
  if (error) throw SystemError(error, "pthread_create");
  thread_ = thread;
}

int64_t Relay::finish() {
  if (thread_) {
    eventfd_write(stop_.get(), 1);
    pthread_join(*thread_, nullptr);
    thread_.reset();
  }
  flush();
  return written_bytes_;
}

void Relay::run() {
  for (bool has_room = true;; has_room = flush()) {
    pollfd sources[] = {{stop_.get(), POLLIN, 0}, {pipe_.get(), POLLIN, 0}};
    poll(sources, has_room ? 2 : 1, has_room ? -1 : kRetryMillis);
    if (sources[0].revents) return;
  }
}

bool Relay::flush() {
  int left = 0;
  if (!pipe_ || ioctl(pipe_.get(), FIONREAD, &left) != 0 || left == 0) return true;
  int64_t written_before = bytes_written_by_this_thread();
  while (left > 0) {
    // Someone may have appended to the log, or rotated it by truncation.
    lseek(log_.get(), 0, SEEK_END);
    ssize_t moved = splice(pipe_.get(), nullptr, log_.get(), nullptr, left, SPLICE_F_NONBLOCK);
    if (moved < 0 && (errno == ENOSPC || errno == EDQUOT || errno == ENOMEM)) break;
    if (moved < 0) {
      // Some file systems cannot splice. What cannot be written either is dropped, or the workload would
      // block.
      char bytes[4096];
      moved = read(pipe_.get(), bytes, sizeof bytes);
      [[maybe_unused]] ssize_t written = moved > 0 ? write(log_.get(), bytes, moved) : 0;
    }
    left = moved > 0 ? left - moved : 0;
  }
  written_bytes_ += bytes_written_by_this_thread() - written_before;
  return left <= 0;
}

}  // namespace isometer
