#include "trace/perf/inspector.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cstring>

#include "os/clock.h"
#include "trace/perf/task_files.h"
#include "trace/perf/task_record.h"

namespace isometer {
namespace {

// The kernel writes an exec's record about this long before it has put the arguments in place.
constexpr int64_t kExecNanos = 150'000;
constexpr int64_t kGiveUpAfterNanos = 2 * kNanosPerSecond;
// The most that pile up while the stream's thread is stuck.
constexpr size_t kMostSightings = 1 << 16;

// A note is this, and then the arguments.
struct NoteHeader {
  int64_t pid, exec_ns, uid, has_outlived_exit, cpu_ns;
};

}  // namespace

ExecNote ExecNote::from(Bytes note) {
  NoteHeader header;
  std::memcpy(&header, note.data(), sizeof header);
  Bytes arguments = note.subspan(sizeof header);
  return {static_cast<pid_t>(header.pid),
          header.exec_ns,
          header.uid,
          header.has_outlived_exit != 0,
          header.cpu_ns,
          {reinterpret_cast<const char*>(arguments.data()), arguments.size()}};
}

void Inspector::notice(const StreamRecord& record) {
  std::optional<TaskRecord> task = parse_task_record(record.bytes);
  if (!task || !task->is_of_main_thread()) return;
  std::lock_guard lock(mutex_);
  if (sightings_.size() == kMostSightings) return;
  if (task->kind == TaskRecord::kFork) sightings_.push_back({Sighting::kFork, task->pid, record.time_ns});
  if (task->kind == TaskRecord::kExec) sightings_.push_back({Sighting::kExec, task->pid, record.time_ns});
  if (task->kind == TaskRecord::kExit) sightings_.push_back({Sighting::kExit, task->pid, record.time_ns});
}

void Inspector::plan(const std::vector<Sighting>& sightings) {
  std::unordered_map<pid_t, int64_t> newborn;
  for (auto [kind, pid, time_ns] : sightings) {
    if (kind == Sighting::kFork) {
      newborn[pid] = time_ns;
    } else if (kind == Sighting::kExec) {
      execs_[pid] = {time_ns, time_ns + kExecNanos};
    } else {
      if (auto exec = execs_.find(pid); exec != execs_.end()) exec->second.has_exit = true;
      if (!newborn.erase(pid)) statuses_.expect_end(pid);
    }
  }
  for (auto [pid, time_ns] : newborn) statuses_.watch({pid, time_ns});
}

// False if the arguments are not in place yet. By the time of the record the process has its new memory, so
// they are never those of the program before.
bool Inspector::read_exec(pid_t pid, const WatchedExec& exec, const PostNote& post) {
  NoteHeader header{pid, exec.time_ns, kUnknown, exec.has_exit, exec.cpu_ns};
  note_.resize(sizeof header + kMostArgumentBytes + 1);
  ssize_t length = 0;
  if (reads_arguments_) {
    UniqueFd file(open(("/proc/" + std::to_string(pid) + "/cmdline").c_str(), O_RDONLY | O_CLOEXEC));
    if (!file) return true;
    length = read(file.get(), &note_[sizeof header], kMostArgumentBytes + 1);
    if (length <= 0) return length < 0;
    // The file belongs to the effective user, or to root if the process may not be dumped.
    struct stat owner;
    if (fstat(file.get(), &owner) == 0 && owner.st_uid != 0 && owner.st_uid == geteuid())
      header.uid = owner.st_uid;
  }
  if (header.uid == kUnknown) header.uid = read_effective_uid(pid);
  std::memcpy(note_.data(), &header, sizeof header);
  post(Bytes(note_).first(sizeof header + length));
  return true;
}

// Returns whether to look again. No record tells when a set-user-ID program ends, so it is looked at until
// then, ever less often.
bool Inspector::inspect(pid_t pid, WatchedExec& exec, const PostNote& post) {
  if (exec.has_exit) {
    // The clock is read first, so that the check shows it to be this process's.
    exec.cpu_ns = read_process_cpu_ns(pid);
    if (!is_still_alive(pid, exec.time_ns)) return false;
  }
  int64_t now = now_ns(), age_ns = now - exec.time_ns;
  if (exec.was_read) {
    NoteHeader header{pid, exec.time_ns, kUnknown, true, exec.cpu_ns};
    post(std::as_bytes(std::span(&header, 1)));
  } else {
    exec.was_read = read_exec(pid, exec, post) || age_ns > kGiveUpAfterNanos;
  }
  exec.due_ns =
      now + (exec.was_read ? std::max(kNanosPerMilli, age_ns / 8) : std::max(kExecNanos, age_ns / 4));
  return exec.has_exit || !exec.was_read;
}

int64_t Inspector::work(const PostNote& post) {
  std::unique_lock lock(mutex_);
  std::vector<Sighting> sightings = std::exchange(sightings_, {});
  lock.unlock();
  std::ranges::stable_sort(sightings, {}, &Sighting::time_ns);
  plan(sightings);

  int64_t next_ns = kNever;
  for (auto entry = execs_.begin(); entry != execs_.end();) {
    auto& [pid, exec] = *entry;
    if (exec.due_ns <= now_ns() && !inspect(pid, exec, post)) {
      entry = execs_.erase(entry);
      continue;
    }
    next_ns = std::min(next_ns, exec.due_ns);
    ++entry;
  }
  return next_ns;
}

}  // namespace isometer
