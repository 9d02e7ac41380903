#include "host/file_systems.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/statfs.h>

#include <algorithm>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <utility>

#include "os/files.h"
#include "reading/text.h"
#include "threads/worker_pool.h"

namespace isometer {

using Clock = std::chrono::steady_clock;

struct StatfsCall {
  // A call hangs if it is not answered this long after a thread took it up.
  static constexpr auto kPatience = std::chrono::milliseconds(100);

  MountedFileSystem mount;
  Clock::time_point deadline = Clock::now() + 10 * kPatience;
  bool is_done = false;
  bool was_late = false;
  int error = 0;
  struct statfs answer = {};
};

namespace {

struct MountLine {
  std::string_view id, parent, device, path, type;
};

// The calls in flight, by device. All readers share them, so that a hung file system holds only one thread.
struct CallsInFlight {
  std::mutex mutex;
  std::condition_variable queue_is_empty;
  std::map<std::string, std::shared_ptr<StatfsCall>> by_device;
  // Those that no thread has taken up yet.
  std::deque<std::shared_ptr<StatfsCall>> queue;
};

// Never destroyed, since a call may return while the process exits.
CallsInFlight& in_flight = *new CallsInFlight;

// Most pseudo file systems have no size, and are left out for that. These have one, or must not be touched.
bool is_pseudo(const MountLine& mount) {
  for (std::string_view type :
       {"autofs", "devtmpfs", "hugetlbfs", "nsfs", "devpts", "mqueue", "proc", "sysfs"}) {
    if (mount.type == type) return true;
  }
  // An overlay repeats the figures of the file system beneath it, which a container cannot see.
  if (mount.type == "overlay") return mount.path != "/";
  return mount.path.starts_with("/proc/") || mount.path.starts_with("/sys/");
}

// A node with many containers has thousands of mounts, so they are looked up and not searched.
struct MountTree {
  std::map<std::string_view, MountLine> by_id;
  // The parent's id and the path of each mount.
  std::set<std::pair<std::string_view, std::string_view>> places;

  // Whether its path leads into another mount: one on top of it, or one over a directory on the way to it.
  bool covers(const MountLine& mount) const {
    if (mount.path != "/" && places.contains({mount.id, mount.path})) return true;
    const MountLine* step = &mount;
    for (size_t depth = 0; depth < by_id.size(); depth++) {
      for (size_t slash = 0; (slash = step->path.find('/', slash + 1)) != step->path.npos;) {
        if (places.contains({step->parent, step->path.substr(0, slash)})) return true;
      }
      auto parent = by_id.find(step->parent);
      if (parent == by_id.end() || step->parent == step->id) break;
      step = &parent->second;
    }
    return false;
  }
};

// The kernel writes a space, a tab, a newline or a backslash as a backslash and three octal digits.
std::string unescape(std::string_view path) {
  std::string plain;
  for (size_t at = 0; at < path.size(); at++) {
    unsigned code = static_cast<unsigned char>(path[at]);
    if (code == '\\' && at + 3 < path.size()) {
      std::from_chars(path.data() + at + 1, path.data() + at + 4, code, 8);
      at += 3;
    }
    plain += static_cast<char>(code);
  }
  return plain;
}

void make_queued_calls() {
  std::unique_lock lock(in_flight.mutex);
  while (!in_flight.queue.empty()) {
    std::shared_ptr<StatfsCall> call = std::move(in_flight.queue.front());
    in_flight.queue.pop_front();
    call->deadline = Clock::now() + StatfsCall::kPatience;
    lock.unlock();
    call->error = TEMP_FAILURE_RETRY(statfs(call->mount.path.c_str(), &call->answer)) == 0 ? 0 : errno;
    lock.lock();
    call->is_done = true;
    call->was_late = Clock::now() > call->deadline;
    in_flight.by_device.erase(call->mount.device);
  }
  lock.unlock();
  in_flight.queue_is_empty.notify_all();
}

// The caller holds the mutex, as for the next function.
void add_thread_for_queue() {
  try {
    if (!in_flight.queue.empty()) submit_job(make_queued_calls);
  } catch (const std::system_error&) {
    // No thread can be started now. The calls stay queued for the next try.
  }
}

// Joins the call that is in flight for the device, if there is one.
std::shared_ptr<StatfsCall> queue_call(const MountedFileSystem& mount) {
  std::shared_ptr<StatfsCall>& call = in_flight.by_device[mount.device];
  if (!call) in_flight.queue.push_back(call = std::make_shared<StatfsCall>(StatfsCall{mount}));
  return call;
}

void fill(Row& row, const StatfsCall& call) {
  const MetricSet all = metric_set({kSizeBytes, kFreeBytes, kFreeToUsersBytes, kInodes, kFreeInodes});
  if (!call.is_done) return row.explain(all, Reason::kStatfsHangs);
  if (call.error) return row.explain(all, {Reason::kStatfsFailed, call.error});
  double block_bytes = call.answer.f_frsize;
  row[kSizeBytes] = call.answer.f_blocks * block_bytes;
  row[kFreeBytes] = call.answer.f_bfree * block_bytes;
  row[kFreeToUsersBytes] = call.answer.f_bavail * block_bytes;
  // CephFS says that -1 are free.
  if (call.answer.f_files == 0 || call.answer.f_ffree > call.answer.f_files)
    return row.explain(all, Reason::kNoInodes);
  row[kInodes] = call.answer.f_files;
  row[kFreeInodes] = call.answer.f_ffree;
}

}  // namespace

std::vector<MountedFileSystem> parse_mountinfo(std::string_view text) {
  std::vector<MountLine> all;
  MountTree tree;
  while (!text.empty()) {
    std::string_view line = take_line(text);
    MountLine mount{take_word(line), take_word(line), take_word(line), {}, {}};
    take_word(line);
    mount.path = take_word(line);
    line.remove_prefix(std::min(line.find(" - "), line.size()));
    take_word(line);
    mount.type = take_word(line);
    if (mount.type.empty()) continue;
    all.push_back(mount);
    tree.by_id[mount.id] = mount;
    tree.places.emplace(mount.parent, mount.path);
  }
  std::vector<MountedFileSystem> found;
  std::set<std::string_view> devices;
  for (const MountLine& mount : all) {
    if (is_pseudo(mount) || devices.contains(mount.device) || tree.covers(mount)) continue;
    devices.insert(mount.device);
    found.push_back({std::string(mount.device), unescape(mount.path)});
  }
  return found;
}

void FileSystems::read(KeyedRows& children) {
  int error = update_mounts();
  if (!error) ask_each();
  // A path that was unmounted meanwhile has given the figures of the file system beneath it.
  if (!error) error = update_mounts();
  if (error) return children.fail(Family::kFileSystem, {Reason::kHostFile, error, "self/mountinfo"});

  std::lock_guard lock(in_flight.mutex);
  Clock::time_point now = Clock::now();
  for (const auto& [mount, followed] : mounts_) {
    bool is_settled = followed.call && (followed.call->is_done || now >= followed.call->deadline);
    const StatfsCall* shown = (is_settled ? followed.call : followed.earlier).get();
    if (!shown) continue;
    Row row;
    fill(row, *shown);
    if (row[kSizeBytes] != 0) children.add(Family::kFileSystem, followed.key, mount.path, row);
  }
}

// It waits for at most a quarter of the time since it last asked, so that the next reading is not missed.
void FileSystems::ask_each() {
  Clock::time_point now = Clock::now();
  Clock::time_point limit = last_asked_ ? now + (now - *last_asked_) / 4 : Clock::time_point::max();
  last_asked_ = now;
  std::unique_lock lock(in_flight.mutex);
  for (auto& [mount, followed] : mounts_) {
    if (!followed.call || followed.call->is_done)
      followed.earlier = std::exchange(followed.call, queue_call(mount));
  }
  add_thread_for_queue();
  for (const auto& [mount, followed] : mounts_) {
    // One that was slow is not waited for, or it would hold up each reading.
    if (followed.earlier && followed.earlier->was_late) continue;
    const StatfsCall& call = *followed.call;
    // One thread makes all the calls. If it gets stuck, another takes over the rest.
    while (!call.is_done && (now = Clock::now()) < std::min(call.deadline, limit)) {
      auto until = std::min(now + std::chrono::milliseconds(5), limit);
      if (in_flight.queue_is_empty.wait_until(lock, until) == std::cv_status::timeout) add_thread_for_queue();
    }
  }
}

int FileSystems::update_mounts() {
  // An open mountinfo reports each change of the mounts to poll, once.
  pollfd changes{mountinfo_.get(), POLLPRI, 0};
  if (mountinfo_ && poll(&changes, 1, 0) == 0) return 0;
  const std::string path = "/proc/self/mountinfo";
  UniqueFd watched(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::optional<std::string> text = read_file(path);
  int error = errno;
  mountinfo_ = text ? std::move(watched) : UniqueFd();
  if (!text) return error;
  std::map<MountedFileSystem, Followed> mounts;
  for (const MountedFileSystem& mount : parse_mountinfo(*text))
    mounts[mount] = mounts_.contains(mount) ? mounts_[mount] : Followed{++last_key_};
  mounts_ = std::move(mounts);
  return 0;
}

}  // namespace isometer
