#include "launcher/session.h"

#include <poll.h>
#include <sys/signalfd.h>
#include <sys/socket.h>

#include <algorithm>
#include <csignal>

#include "os/clock.h"
#include "os/system_error.h"

namespace isometer {

// lib/launcher/protocol.ts says what each version has.
constexpr int64_t kProtocolVersion = 2;
constexpr int64_t kRemoveTimeoutNanos = 60 * kNanosPerSecond;
constexpr int64_t kSaveRetryNanos = 250 * kNanosPerMilli;

Session::Session(int socket) : workload_descriptors_(socket) {
  channel_.attach(socket);
  sigset_t child_exit;
  sigemptyset(&child_exit);
  sigaddset(&child_exit, SIGCHLD);
  child_exits_.reset(signalfd(-1, &child_exit, SFD_CLOEXEC | SFD_NONBLOCK));
  if (!child_exits_) throw SystemError(errno, "signalfd");
}

void Session::run() {
  while (!done_) {
    int64_t wake_ns = workload_.advance();
    wake_ns = std::min(wake_ns, save_exit());
    announce_progress();
    if (!channel_.connected()) {
      if (!outlives_owner() || (workload_.exit_report() && state_.was_deleted())) return clean_up();
      // The cgroups stay for the next owner, who reads the final usage from them.
      if (exit_saved_) return;
    }
    wait_for_events(wake_ns);
  }
}

bool Session::outlives_owner() const { return state_ && workload_.started_ns() != 0; }

void Session::wait_for_events(int64_t wake_ns) {
  // A new owner waits its turn until all that the last one sent has been served.
  pollfd sources[] = {{child_exits_.get(), POLLIN, 0},
                      {channel_.connected() ? channel_.fd() : state_.listener(), POLLIN, 0}};
  timespec timeout = to_timespec(std::max<int64_t>(wake_ns - now_ns(), 0));
  if (ppoll(sources, 2, wake_ns == kNever ? nullptr : &timeout, nullptr) <= 0) return;
  if (signalfd_siginfo info; sources[0].revents && read(child_exits_.get(), &info, sizeof info) > 0) {
    // First, so that no command delays the end of the wall clock.
    workload_.advance();
  }
  if (!sources[1].revents) return;
  if (!channel_.connected()) return greet_new_owner();
  channel_.receive();
  while (auto command = channel_.next()) serve(*command);
}

void Session::serve(const Command& command) {
  if (command.empty()) return;
  if (command[0] == "sync") return answer_sync(command);
  if (failure_) return;
  try {
    if (command[0] == "remove") return clean_up();
    if (!describe_child(command) && !arrange_cgroups(command) && !control_workload(command)) {
      throw SystemError(ENOSYS, "command", command[0]);
    }
  } catch (const SystemError& error) {
    failure_ =
        Event("failed").with("call", error.syscall).with("errno", error.number).with("path", error.path);
  }
}

void Session::answer_sync(const Command& command) {
  // An owner that names no version of its own would not understand the greeting.
  if (command.size() > 1) channel_.send(Event("hello").with("protocol", kProtocolVersion));
  Event reply("done");
  reply.with("pid", workload_.pid()).with("startedNanos", workload_.started_ns());
  reply.with("startTicks", workload_.start_ticks());
  channel_.send(failure_.value_or(reply));
  failure_.reset();
}

const std::optional<Event>& Session::exit_report() {
  if (exit_report_ || !workload_.exit_report()) return exit_report_;
  exit_report_ = workload_.exit_report();
  if (int64_t bytes = relay_.finish()) exit_report_->with("relayedWriteBytes", bytes);
  return exit_report_;
}

// While the disk is full the launcher stays, and tells any new owner itself.
int64_t Session::save_exit() {
  if (!state_ || exit_saved_ || !exit_report()) return kNever;
  exit_saved_ = state_.save_exit(*exit_report());
  return exit_saved_ ? kNever : now_ns() + kSaveRetryNanos;
}

void Session::announce_progress() {
  if (!workload_.limitation().empty() && !std::exchange(limitation_announced_, true)) {
    channel_.send(Event("limited").with("limitation", workload_.limitation()));
  }
  const auto& report = exit_report();
  if (report && !std::exchange(exit_announced_, true)) channel_.send(*report);
}

void Session::greet_new_owner() {
  int socket = accept4(state_.listener(), nullptr, nullptr, SOCK_CLOEXEC);
  if (socket < 0) return;
  channel_.attach(socket);
  limitation_announced_ = exit_announced_ = false;
}

void Session::clean_up() {
  done_ = true;
  workload_.terminate(0, "");
  workload_.advance();
  save_exit();
  announce_progress();
  cgroups_.remove(now_ns() + (workload_.has_survivors() ? 0 : kRemoveTimeoutNanos));
  vacated_.restore();
}

}  // namespace isometer
