#include "profile/tasks.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include <algorithm>

#include "os/files.h"
#include "reading/text.h"
#include "trace/perf/task_files.h"

namespace isometer {
namespace {

constexpr int64_t kKeepEndedNs = 2 * kNanosPerSecond;

std::string read_name(pid_t pid, pid_t tid) {
  std::string name = read_file(thread_path(pid, tid, "comm").c_str()).value_or("");
  if (name.ends_with('\n')) name.pop_back();
  return name;
}

// The main thread has no memory and no root once it has exited, though the others go on.
pid_t living_thread_of(pid_t pid) {
  if (access(process_path(pid, "root").c_str(), F_OK) == 0) return pid;
  std::vector<pid_t> threads = list_threads(pid);
  return threads.empty() ? pid : threads.back();
}

// The path in the hierarchy that accounts for CPU time.
std::string cgroup_in(std::string_view lines) {
  std::string_view chosen;
  while (!lines.empty()) {
    std::string_view line = take_line(lines);
    size_t path_at = line.find(':', line.find(':') + 1) + 1;
    std::string_view controllers = line.substr(0, path_at);
    if (controllers.find("cpuacct") != line.npos || (controllers == "0::" && chosen.size() <= 1)) {
      chosen = line.substr(path_at);
    }
  }
  return std::string(chosen);
}

// The last number on a line of /proc/PID/status.
std::optional<uint32_t> last_number_of(std::string_view status, std::string_view key) {
  size_t at = status.find(key);
  if (at == status.npos) return {};
  status.remove_prefix(at + 1);
  std::string_view line = take_line(status);
  return parse_integer<uint32_t>(line.substr(line.rfind('\t') + 1));
}

}  // namespace

void RecentExecs::add(pid_t pid, int64_t time_ns) {
  std::lock_guard lock(mutex_);
  times_[pid] = std::max(times_[pid], time_ns);
}

bool RecentExecs::has_one_after(pid_t pid, int64_t time_ns) {
  std::lock_guard lock(mutex_);
  auto found = times_.find(pid);
  return found != times_.end() && found->second > time_ns;
}

void RecentExecs::forget_before(int64_t time_ns) {
  std::lock_guard lock(mutex_);
  std::erase_if(times_, [&](const auto& pair) { return pair.second < time_ns; });
}

SampledProcess& SampledTasks::process_of(pid_t pid, Moment moment) {
  auto [place, is_new] = processes_.try_emplace(pid);
  SampledProcess& process = place->second;
  process.seen_ns = moment.time_ns;
  if (!is_new) return process;
  process.pid = process.inner_pid = pid;
  // After a later exec, /proc has the name and the mappings of another program.
  if (!execs_->has_one_after(pid, moment.kernel_time_ns)) load(process, moment.time_ns);
  return process;
}

void SampledTasks::load(SampledProcess& process, int64_t time_ns) {
  std::optional<ProcessStat> stat = read_thread_stat(process.pid, process.pid);
  if (!stat) return;
  process.name = read_name(process.pid, process.pid);
  if (!process.start_ns) process.start_ns = monotonic_start_ns(*stat);
  std::string maps =
      read_file(thread_path(process.pid, living_thread_of(process.pid), "maps").c_str()).value_or("");
  for (std::string_view lines = maps; !lines.empty();) {
    if (auto mapping = parse_maps_line(take_line(lines))) process.mappings.add(*mapping, time_ns);
  }
  inspect(process);
}

SampledThread& SampledTasks::thread_of(SampledProcess& process, pid_t tid) {
  SampledThread& thread = process.threads[tid];
  if (thread.name.empty() && tid != process.pid) thread.name = read_name(process.pid, tid);
  if (thread.name.empty()) thread.name = process.name;
  return thread;
}

std::shared_ptr<RootDirectory> SampledTasks::open_root(pid_t pid) {
  pid_t tid = living_thread_of(pid);
  UniqueFd directory(open(thread_path(pid, tid, "root").c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
  struct stat theirs, ours, mounts;
  if (fstat(directory.get(), &theirs) < 0 || stat("/", &ours) < 0 ||
      stat(thread_path(pid, tid, "ns/mnt").c_str(), &mounts) < 0) {
    return nullptr;
  }
  std::weak_ptr<RootDirectory>& known = roots_[{mounts.st_ino, theirs.st_dev, theirs.st_ino}];
  if (auto root = known.lock()) return root;
  auto root = std::make_shared<RootDirectory>(
      RootDirectory{std::move(directory), theirs.st_dev == ours.st_dev && theirs.st_ino == ours.st_ino});
  known = root;
  return root;
}

void SampledTasks::inspect(SampledProcess& process) {
  if (std::exchange(process.was_inspected, true)) return;
  std::optional<std::string> status = read_file(process_path(process.pid, "status").c_str());
  if (!status) return;
  process.inner_pid = last_number_of(*status, "\nNSpid:").value_or(process.pid);
  process.uid = last_number_of(*status, "\nUid:");
  std::shared_ptr<RootDirectory> root = open_root(process.pid);
  if (root) process.root = std::move(root);
  if (!reads_cgroups_) return;
  // On cgroup v1, a task that is exiting shows as a member of the root.
  std::string cgroup = cgroup_in(read_file(process_path(process.pid, "cgroup").c_str()).value_or(""));
  if (cgroup.size() > 1 || process.cgroup.empty()) process.cgroup = std::move(cgroup);
}

void SampledTasks::replace_ended_main_thread(SampledProcess& process) {
  if (!std::exchange(process.has_main_thread_exited, false)) return;
  auto living = std::ranges::find(process.threads, 0, [](const auto& pair) { return pair.second.exit_ns; });
  SampledThread heir;
  if (living != process.threads.end()) heir = std::move(process.threads.extract(living).mapped());
  process.threads[process.pid] = std::move(heir);
}

void SampledTasks::apply(const TaskRecord& record, int64_t time_ns) {
  Moment moment{time_ns, record.kernel_time_ns};
  if (record.kind == TaskRecord::kExit) {
    auto found = processes_.find(record.pid);
    if (found == processes_.end()) return;
    found->second.seen_ns = found->second.threads[record.tid].exit_ns = time_ns;
    found->second.has_main_thread_exited |= record.is_of_main_thread();
    // The kernel has closed its events between the exec and the first mapping.
    has_met_privileged_program_ |= found->second.has_called_exec && found->second.mappings.is_empty();
  } else if (record.kind == TaskRecord::kFork && !record.is_of_main_thread()) {
    SampledProcess& process = process_of(record.pid, moment);
    std::string name = thread_of(process, record.parent_tid).name;
    process.threads[record.tid] = {.name = std::move(name)};
  } else if (record.kind == TaskRecord::kFork) {
    SampledProcess child{.pid = record.pid, .start_ns = time_ns, .seen_ns = time_ns, .inner_pid = record.pid};
    if (record.parent > 0) {
      SampledProcess& parent = process_of(record.parent, moment);
      child.name = thread_of(parent, record.parent_tid).name;
      child.root_pid = parent.root_pid;
      child.mappings = parent.mappings;
      child.root = parent.root;
      child.cgroup = parent.cgroup;
      child.perf_map = parent.perf_map;
    }
    processes_[record.pid] = std::move(child);
  } else if (record.kind == TaskRecord::kExec) {
    SampledProcess& process = process_of(record.pid, moment);
    replace_ended_main_thread(process);
    SampledThread thread = std::move(process.threads[record.tid]);
    process.name = record.name.data();
    process.threads = {{record.tid, {process.name, std::move(thread.counts)}}};
    process.mappings = {};
    process.has_called_exec = true;
    process.start_ns = time_ns;
    process.was_inspected = process.has_own_perf_map = false;
    process.perf_map = nullptr;
  } else if (record.kind == TaskRecord::kRename) {
    SampledProcess& process = process_of(record.pid, moment);
    process.threads[record.tid].name = record.name.data();
    if (record.is_of_main_thread()) process.name = record.name.data();
  }
}

void SampledTasks::reload(int64_t time_ns) {
  for (auto& [pid, process] : processes_) {
    if (time_ns - process.seen_ns > kKeepEndedNs) continue;
    std::string name = process.name;
    load(process, time_ns);
    if (process.name != name) process.threads[pid].name = process.name;
  }
}

void SampledTasks::forget_ended(int64_t time_ns) {
  int64_t before_ns = time_ns - kKeepEndedNs;
  std::erase_if(processes_, [&](const auto& pair) {
    return pair.second.seen_ns < before_ns && kill(pair.first, 0) < 0 && errno == ESRCH;
  });
  for (auto& [pid, process] : processes_) {
    std::erase_if(process.threads,
                  [&](const auto& pair) { return pair.second.exit_ns && pair.second.exit_ns < before_ns; });
  }
  std::erase_if(roots_, [](const auto& pair) { return pair.second.expired(); });
}

}  // namespace isometer
