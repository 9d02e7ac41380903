#pragma once

#include <mutex>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "stream/stream.h"
#include "trace/perf/exit_statuses.h"

namespace isometer {

// What /proc said of a pid some time after an exec. Its record's time is later than the reading. So it is of
// that exec only if the stream has no other exec of that pid, and no exit, before it.
struct ExecNote {
  pid_t pid = 0;
  int64_t exec_ns = 0;
  int64_t uid = kUnknown;
  // The process was alive after the record of its exit, which the kernel also writes in the exec of a
  // set-user-ID program. More such notes follow for as long as it lives, with no user and no arguments.
  bool has_outlived_exit = false;
  // Its CPU time so far, in such a note.
  int64_t cpu_ns = kUnknown;
  // One byte more than kMostArgumentBytes, if there are that many.
  std::string_view arguments = {};

  static ExecNote from(Bytes note);
};

// Gets from living processes what perf's records lack: their arguments, their user and their exit status.
class Inspector final : public StreamObserver {
 public:
  explicit Inspector(bool reads_arguments) : reads_arguments_(reads_arguments) {}

  ExitStatuses& statuses() { return statuses_; }

  void notice(const StreamRecord& record) override;
  int64_t work(const PostNote& post) override;

 private:
  struct Sighting {
    enum Kind { kFork, kExec, kExit } kind;
    pid_t pid;
    int64_t time_ns;
  };

  struct WatchedExec {
    int64_t time_ns = 0;
    int64_t due_ns = 0;
    // The record of an exit came before the arguments were read.
    bool has_exit = false;
    bool was_read = false;
    int64_t cpu_ns = kUnknown;
  };

  void plan(const std::vector<Sighting>& sightings);
  bool read_exec(pid_t pid, const WatchedExec& exec, const PostNote& post);
  bool inspect(pid_t pid, WatchedExec& exec, const PostNote& post);

  const bool reads_arguments_;
  ExitStatuses statuses_;

  std::mutex mutex_;
  std::vector<Sighting> sightings_;

  // Only the stream's thread uses these.
  std::unordered_map<pid_t, WatchedExec> execs_;
  std::vector<std::byte> note_;
};

}  // namespace isometer
