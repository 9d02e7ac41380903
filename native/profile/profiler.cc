#include "profile/profiler.h"

#include <chrono>
#include <condition_variable>

#include "os/files.h"
#include "proc/proc_files.h"
#include "profile/sample_events.h"
#include "profile/stack_namer.h"
#include "threads/worker_pool.h"

namespace isometer {
namespace {

constexpr auto kBatchInterval = std::chrono::milliseconds(100);
constexpr int64_t kTidyEveryNs = 2 * kNanosPerSecond;
// Samples wait in the stream while a large binary's symbols are read.
constexpr size_t kMostQueuedBytes = 64 << 20;

uint32_t type_of(Bytes record) {
  perf_event_header header{};
  take(record, header);
  return header.type;
}

PerfRing::Select select_records(const SampleLayout& layout, std::shared_ptr<RecentExecs> execs) {
  return [&layout, execs, filter = RepeatFilter()](Bytes& bytes) mutable -> std::optional<int64_t> {
    if (type_of(bytes) == PERF_RECORD_SAMPLE) return trim_sample(bytes, layout);
    std::optional<SampleId> id = sample_id_of(bytes);
    std::optional<TaskRecord> task = parse_task_record(bytes);
    if (!id || (task && filter.is_repeat(*task))) return {};
    if (task && task->kind == TaskRecord::kExec) execs->add(task->pid, id->time_ns);
    return id->time_ns;
  };
}

// The chunk that is being filled. The unwinding thread adds to it, and the profiler's owner takes it.
struct SharedChunk {
  std::mutex mutex;
  Chunk chunk{now_ns()};
};

// Everything that the unwinding thread works with.
class Unwinding {
 public:
  Unwinding(const ProfilerOptions& options, SharedChunk& output)
      : output_(output),
        follows_tasks_(!options.roots.empty()),
        events_(stream_, options, layout_, select_records(layout_, execs_)),
        tasks_(execs_, options.roots.empty()) {
    // A process that is about to call exec must be read now, for what its descendants inherit from it.
    constexpr size_t kMostReadAtOnce = 16;
    for (auto [pid, root] : events_.followed()) meet(pid).root_pid = root;
    for (const char* cgroup : options.cgroups) {
      std::vector<pid_t> pids;
      parse_children(read_file(std::string(cgroup) + "/cgroup.procs").value_or(""), pids);
      if (pids.size() > kMostReadAtOnce) continue;
      for (pid_t pid : pids) meet(pid);
    }
  }

  const ProfilerSetup& setup() const { return events_.setup(); }

  void take_batch() {
    int64_t until_ns = now_ns();
    namer_.start_batch();
    uint64_t lost = stream_.take([this](const StreamRecord& record) { handle(record); });
    {
      std::lock_guard lock(output_.mutex);
      output_.chunk.extend_to(until_ns);
      output_.chunk.facts.lost += lost - lost_;
      output_.chunk.facts.is_throttled |= std::exchange(was_throttled_, false);
      output_.chunk.facts.hides_kernel_names = namer_.lacks_kernel_names();
      // Lost records of mappings would look the same.
      output_.chunk.facts.misses_privileged_program =
          follows_tasks_ && !lost && tasks_.has_met_privileged_program();
      output_.chunk.facts.lacks_descriptors = namer_.lacks_descriptors();
    }
    needs_reload_ |= std::exchange(lost_, lost) != lost;
    if (until_ns - tidied_ns_ >= kTidyEveryNs) tidy(until_ns);
  }

 private:
  SampledProcess& meet(pid_t pid) { return tasks_.process_of(pid, {now_ns(), 0}); }

  void tidy(int64_t time_ns) {
    tidied_ns_ = time_ns;
    if (std::exchange(needs_reload_, false)) tasks_.reload(time_ns);
    tasks_.forget_ended(time_ns);
    namer_.close_unused(time_ns);
    execs_->forget_before(kernel_time_ns_);
    events_.follow_hotplug();
  }

  void handle(const StreamRecord& record) {
    uint32_t type = type_of(record.bytes);
    if (type == PERF_RECORD_SAMPLE) return handle_sample(record);
    was_throttled_ |= type == PERF_RECORD_THROTTLE;
    SampleId id = *sample_id_of(record.bytes);
    kernel_time_ns_ = id.time_ns;
    if (type == PERF_RECORD_MMAP2) {
      std::optional<MappingRecord> mapping = parse_mapping(record.bytes);
      if (!mapping || id.pid <= 0) return;
      tasks_.process_of(id.pid, {record.time_ns, id.time_ns}).mappings.add(*mapping, record.time_ns);
    } else if (std::optional<TaskRecord> task = parse_task_record(record.bytes)) {
      tasks_.apply(*task, record.time_ns);
    }
  }

  uint64_t weigh(EventCounts& counts) const {
    if (!sample_.count) return sample_.period;
    uint64_t before = std::exchange(counts[sample_.id.writer], *sample_.count);
    return *sample_.count - std::min(before, *sample_.count);
  }

  uint64_t weigh_own(SampledThread& thread) {
    uint64_t writer = sample_.id.writer;
    if (thread.counts.try_emplace(writer).second) {
      for (const auto& [other, count] : thread.counts) events_.note_same_thread(writer, other);
    }
    return events_.is_redundant(writer) ? 0 : weigh(thread.counts);
  }

  void handle_sample(const StreamRecord& record) {
    if (!parse_sample(record.bytes, layout_, sample_)) return;
    auto [pid, tid, kernel_time_ns, writer] = sample_.id;
    uint64_t weight = follows_tasks_ ? 0 : weigh(counts_);
    // Pid 0 is the idle task, or one outside our pid namespace.
    if (pid == 0) return;
    // A task that has been reaped runs on for a moment, with no pid.
    SampledProcess& process = pid < 0 ? reaped_ : tasks_.process_of(pid, {record.time_ns, kernel_time_ns});
    tid = std::max(tid, 0);
    // A thread's own events end when it exits, so this sample is not of a main thread that has.
    if (follows_tasks_ && tid == pid) tasks_.replace_ended_main_thread(process);
    SampledThread& thread = tasks_.thread_of(process, tid);
    if (follows_tasks_) weight = weigh_own(thread);
    if (weight == 0) return;
    tasks_.inspect(process);
    std::span<const NamedFrame> frames = namer_.name(sample_, process);
    std::lock_guard lock(output_.mutex);
    output_.chunk.add(record.time_ns, weight, process, tid, thread.name, frames);
  }

  SharedChunk& output_;
  const bool follows_tasks_;
  SampleLayout layout_;
  const std::shared_ptr<RecentExecs> execs_ = std::make_shared<RecentExecs>();
  Stream stream_{{.most_queued_bytes = kMostQueuedBytes}};
  SampleEvents events_;
  SampledTasks tasks_;
  StackNamer namer_;
  SampleRecord sample_;
  // Of the events of whole CPUs. A thread has those of its own.
  EventCounts counts_;
  SampledProcess reaped_{.name = "[exited]", .was_inspected = true};
  uint64_t lost_ = 0;
  bool needs_reload_ = false;
  bool was_throttled_ = false;
  int64_t tidied_ns_ = now_ns();
  int64_t kernel_time_ns_ = 0;
};

// The thread shares it, and may outlive the profiler if it is stuck in a file.
struct ThreadState {
  SharedChunk output;
  std::unique_ptr<Unwinding> unwinding;
  std::mutex mutex;
  std::condition_variable changed;
  bool is_stopping = false;
  bool has_finished = false;

  void run() {
    for (bool is_last = false; !is_last;) {
      std::unique_lock lock(mutex);
      is_last = changed.wait_for(lock, kBatchInterval, [this] { return is_stopping; });
      lock.unlock();
      try {
        unwinding->take_batch();
      } catch (const std::exception&) {
        // Memory ran out, and the rest of the batch has gone.
        std::lock_guard output_lock(output.mutex);
        output.chunk.facts.lost++;
      }
    }
    unwinding = nullptr;
    std::lock_guard lock(mutex);
    has_finished = true;
    changed.notify_all();
  }

  std::unique_lock<std::mutex> stop() {
    std::unique_lock lock(mutex);
    is_stopping = true;
    changed.notify_all();
    return lock;
  }
};

class ThreadedProfiler final : public Profiler {
 public:
  explicit ThreadedProfiler(const ProfilerOptions& options) {
    state_->unwinding = std::make_unique<Unwinding>(options, state_->output);
    setup_ = state_->unwinding->setup();
    start_thread("isometer-unwind", [state = state_] { state->run(); });
  }

  ~ThreadedProfiler() override { state_->stop().unlock(); }

  ProfilerSetup setup() const override { return setup_; }

  ChunkView take() override {
    std::lock_guard lock(state_->output.mutex);
    Chunk& filling = state_->output.chunk;
    taken_ = std::exchange(filling, Chunk(filling.facts.to_ns));
    return taken_.view();
  }

  void finish() override {
    std::unique_lock lock = state_->stop();
    state_->changed.wait(lock, [this] { return state_->has_finished; });
  }

 private:
  const std::shared_ptr<ThreadState> state_ = std::make_shared<ThreadState>();
  ProfilerSetup setup_;
  Chunk taken_{0};
};

}  // namespace

Profiler* start_profiler(const ProfilerOptions& options) { return new ThreadedProfiler(options); }

}  // namespace isometer
