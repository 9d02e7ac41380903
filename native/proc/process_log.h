#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "proc/registry.h"

namespace isometer {

// The `ProcessRow` of lib/metrics/process-table.ts, which says what these mean.
struct ProcessLogRow {
  uint64_t parent_id = 0;
  pid_t pid = 0;
  pid_t parent_pid = 0;
  std::array<char, 16> name{};
  Identity identity;
  std::shared_ptr<const std::string> user;
  int64_t start_ns = 0;
  // It is 0 until the row is final.
  int64_t end_ns = 0;
  int64_t wait_status = kUnknown;
  int64_t cpu_ns = kUnknown;
  int64_t peak_rss_bytes = kUnknown;
  int64_t read_bytes = kUnknown;
  int64_t write_bytes = kUnknown;
  bool has_exact_cpu = false;
  bool has_exact_peak = false;
  bool has_exact_io = false;
  bool is_kernel_thread = false;
  bool is_io_forbidden = false;
  bool has_left = false;
};

// The `ProcessSpan` of the same file.
struct ProcessLogSpan {
  uint64_t id = 0;
  uint64_t parent_id = 0;
  int64_t from_ns = 0;
  int64_t to_ns = 0;
  Counts own{};
  Counts unseen{};
  int64_t rss_bytes = kUnknown;
  int64_t threads = 0;
  bool has_cpu = false;
  bool has_io = false;
  bool shares_memory = false;
  bool is_gone = false;
};

struct ProcessLogBatch {
  int64_t time_ns = 0;
  // By id, so that parents come first. Only the latest of each is kept.
  std::map<uint64_t, ProcessLogRow> rows;
  std::vector<ProcessLogSpan> spans;
  uint64_t lost_records = 0;
  // Why the latest reading that failed did.
  Reason failure;
};

// The process table: a view of a registry that notes what each reading changed, until that is taken.
class ProcessLog {
 public:
  explicit ProcessLog(RegistryOptions options) : registry_(std::move(options)) {}

  ProcessRegistry& registry() { return registry_; }

  // These two take one thread at a time, and can block. `read` returns what the registry's does.
  int read();
  // Reads until the exact figures of the processes that have ended are in, or for a moment at most. It then
  // notes the rows of all that are left.
  void finish();

  // Any thread may call these two at any time.
  ProcessLogBatch take();
  // The highest sum of resident memory in any reading after the first. It is unknown if so many readings were
  // not whole that the peak may well have been missed.
  int64_t peak_rss_bytes();

 private:
  // What has been noted of a member.
  struct Noted {
    Counts own{};
    Counts unseen{};
    ProcessLogSpan span;
    uint32_t identity_version = 0;
    // It is older than the watch, and these were not known when it was first noted.
    bool awaits_io = false;
    bool awaits_exact_reaped = false;
    // Where `span` is in the batch, and how many batches had been taken before that one.
    size_t span_index = 0;
    uint64_t span_batch = 0;
  };

  void note(const Member& member, bool is_closing);
  void note_span(const Member& member, Noted& noted, bool is_new);
  void note_row(const Member& member, bool is_last);
  void look_up_user(const Member& member);

  ProcessRegistry registry_;
  std::unordered_map<uint64_t, Noted> noted_;
  // The members that changed while the batch was full.
  std::unordered_map<uint64_t, const Member*> deferred_;
  std::unordered_map<int64_t, std::shared_ptr<const std::string>> users_;
  int64_t opened_ns_ = 0;
  uint64_t lost_records_ = 0;

  std::mutex mutex_;
  ProcessLogBatch batch_;
  size_t batch_bytes_ = 0;
  uint64_t batches_taken_ = 0;
  int64_t rss_bytes_ = 0;
  int64_t peak_rss_bytes_ = 0;
  int64_t readings_ = 0;
  int64_t failed_readings_ = 0;
};

}  // namespace isometer
