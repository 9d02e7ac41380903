#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "trace/perf/task_record.h"

// perf's samples and its records of mappings, as perf_event_open(2) describes them.
namespace isometer {

constexpr uint64_t kStackSampleType = kTaskSampleType | PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD |
                                      PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;

// What a sample does not say of its own layout.
struct SampleLayout {
  size_t register_count = 0;
  // Of PERF_SAMPLE_READ, where the event's count comes first. 0 without it.
  size_t read_words = 0;
};

struct SampleRecord {
  SampleId id{};
  uint64_t period = 0;
  // All that its event has counted so far, if the layout has that.
  std::optional<uint64_t> count = {};
  // Addresses in the kernel's code, the leaf first. None if it was taken in user mode.
  std::vector<uint64_t> kernel_addresses = {};
  // None for a kernel thread.
  std::vector<uint64_t> user_registers = {};
  bool is_32_bit = false;
  Bytes stack = {};
  bool is_stack_at_limit = false;
};

// The kernel leaves room for the longest copy of a stack in every sample, and most of it stays unused. This
// cuts that off, and gives the sample's time. Nothing if it is damaged.
std::optional<int64_t> trim_sample(Bytes& record, SampleLayout layout);

// For a sample that has been trimmed. `sample` keeps its memory from call to call.
bool parse_sample(Bytes record, SampleLayout layout, SampleRecord& sample);

// An executable mapping, from a PERF_RECORD_MMAP2 or a line of /proc/PID/maps.
struct MappingRecord {
  uint64_t start = 0;
  uint64_t end = 0;
  uint64_t offset = 0;
  uint64_t device = 0;
  uint64_t inode = 0;
  // Tells apart the files that have had one inode number. /proc does not give it.
  uint64_t generation = 0;
  std::string_view path = {};
};

std::optional<MappingRecord> parse_mapping(Bytes record);

// Nothing for a line whose mapping is not executable.
std::optional<MappingRecord> parse_maps_line(std::string_view line);

// The end of any record but a sample.
std::optional<SampleId> sample_id_of(Bytes record);

}  // namespace isometer
