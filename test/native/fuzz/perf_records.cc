// perf's records about tasks, mappings and samples: the ring that frames them, and their parsers.
#include <sys/mman.h>

#include "fuzz.h"
#include "profile/address_space.cc"
#include "profile/records.cc"
#include "stream/perf_ring.cc"
#include "trace/perf/task_record.cc"

using namespace isometer;

namespace {

// Puts `bytes` at `position` in a ring of one page, as the kernel would, and returns the records that come
// out.
std::vector<TaskRecord> through_ring(std::string_view bytes, uint64_t position, uint64_t& lost) {
  const size_t page = page_bytes();
  UniqueFd file(memfd_create("ring", MFD_CLOEXEC));
  perf_event_mmap_page control{};
  control.data_tail = position;
  control.data_head = position + bytes.size();
  std::string contents(2 * page, '\0');
  std::memcpy(contents.data(), &control, sizeof control);
  for (char byte : bytes) contents[page + position++ % page] = byte;
  EXPECT(write(file.get(), contents.data(), contents.size()) > 0);

  auto ring = PerfRing::map(file, {1, kLargestTaskRecordBytes, false}, [](Bytes) { return 0; });
  std::vector<TaskRecord> records;
  ring->drain([&](int64_t, Bytes record) {
    if (std::optional<TaskRecord> task = parse_task_record(record)) records.push_back(*task);
  });
  lost = ring->count_lost();
  return records;
}

template <typename... Fields>
std::string pack(Fields... fields) {
  return (std::string(reinterpret_cast<const char*>(&fields), sizeof fields) + ...);
}

std::string frame(uint32_t type, uint16_t misc, const std::string& body, const TaskRecord& task) {
  std::string rest = body + pack(task.pid, task.tid, task.kernel_time_ns, task.writer);
  return pack(type, misc, static_cast<uint16_t>(8 + rest.size())) + rest;
}

// Returns the record as perf_event_open(2) lays it out.
std::string make_record(FuzzedDataProvider& values, TaskRecord& task) {
  task.kind = static_cast<TaskRecord::Kind>(values.ConsumeIntegralInRange<int>(0, TaskRecord::kCpuTime));
  task.pid = values.ConsumeIntegralInRange(1, 1 << 22);
  task.tid = values.ConsumeIntegralInRange(1, 1 << 22);
  task.kernel_time_ns = any_count(values);
  task.writer = any_count(values);
  if (task.kind == TaskRecord::kFork || task.kind == TaskRecord::kExit) {
    task.parent = task.pid + values.ConsumeIntegralInRange(1, 9);
    task.parent_tid = values.ConsumeIntegralInRange(0, 1 << 22);
    return frame(task.kind == TaskRecord::kFork ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0,
                 pack(task.pid, task.parent, task.tid, task.parent_tid, task.kernel_time_ns), task);
  }
  if (task.kind == TaskRecord::kCpuTime) {
    task.cpu_ns = any_count(values);
    std::string body = pack(task.pid, task.tid, task.cpu_ns, task.cpu_ns + any_count(values));
    return frame(PERF_RECORD_READ, 0, values.ConsumeBool() ? body : body + pack(any_count(values)), task);
  }
  std::string name = values.ConsumeRandomLengthString(15);
  std::erase(name, '\0');
  name.copy(task.name.data(), name.size());
  name.resize(name.size() / 8 * 8 + 8);
  return frame(PERF_RECORD_COMM, task.kind == TaskRecord::kExec ? PERF_RECORD_MISC_COMM_EXEC : 0,
               pack(task.pid, task.tid) + name, task);
}

auto fields_of(const TaskRecord& task) {
  return std::tuple(task.kind, task.pid, task.tid, task.parent, task.parent_tid, task.name, task.cpu_ns,
                    task.kernel_time_ns, task.writer);
}

void check_sample(FuzzedDataProvider& values) {
  std::string stack = values.ConsumeRandomLengthString(64);
  uint64_t room = (stack.size() + 7) / 8 * 8 + 8 * values.ConsumeIntegralInRange(stack.empty() ? 1 : 0, 2);
  uint64_t period = any_count(values), leaf = any_count(values), caller = any_count(values) + 1;
  std::string bytes =
      pack(perf_event_header{PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, 0}, leaf, SampleId{1, 2, 3, 4},
           period, period + 1, uint64_t{3}, uint64_t{PERF_CONTEXT_KERNEL}, leaf, caller,
           uint64_t{PERF_SAMPLE_REGS_ABI_64}, uint64_t{5}, uint64_t{6}, room) +
      stack + std::string(room - stack.size(), '?') + pack(uint64_t{stack.size()});
  Bytes record = std::as_bytes(std::span(bytes));
  SampleRecord sample;
  EXPECT(trim_sample(record, {2, 1}) == 3 && parse_sample(record, {2, 1}, sample));
  EXPECT(sample.period == period && sample.count == period + 1 &&
         sample.kernel_addresses == std::vector({leaf, caller - 1}));
  EXPECT(sample.user_registers == std::vector<uint64_t>({5, 6}));
  EXPECT(std::ranges::equal(sample.stack, std::as_bytes(std::span(stack))));
  EXPECT(sample.is_stack_at_limit == (stack.size() == room));
}

// Each address belongs to the last mapping that covered it, and keeps its place in that file.
void check_mappings(FuzzedDataProvider& values) {
  AddressSpace space;
  std::array<uint64_t, 32> offsets{};
  for (uint64_t inode = 1; inode < 8; inode++) {
    uint64_t start = values.ConsumeIntegralInRange(0, 31),
             end = values.ConsumeIntegralInRange<uint64_t>(start + 1, 32);
    char line[128];
    snprintf(line, sizeof line, "%lx-%lx r-xp %lx fe:01 %lu    /a b", start, end, 100 * inode, inode);
    std::optional<MappingRecord> mapping = parse_maps_line(line);
    EXPECT(mapping && mapping->inode == inode && mapping->path == "/a b");
    space.add(*mapping, 0);
    for (uint64_t address = start; address < end; address++) offsets[address] = 100 * inode + address - start;
  }
  for (uint64_t address = 0; address < offsets.size(); address++) {
    const AddressSpace::Mapping* mapping = space.find(address);
    EXPECT((mapping ? address + mapping->to_offset : 0) == offsets[address]);
  }
}

}  // namespace

void parse_any_text(std::string_view text) {
  Bytes bytes = std::as_bytes(std::span(text));
  for (auto mapping : {parse_mapping(bytes), parse_maps_line(text)})
    EXPECT(!mapping || mapping->start < mapping->end);
  if (SampleRecord sample; trim_sample(bytes, {2, 1})) EXPECT(parse_sample(bytes, {2, 1}, sample));
  uint64_t lost;
  std::vector<TaskRecord> records = through_ring(text.substr(0, 2048), -64, lost);
  if (auto task = parse_task_record(std::as_bytes(std::span(text)))) records.push_back(*task);
  for (const TaskRecord& task : records) {
    EXPECT(task.pid > 0 && task.tid > 0 && task.parent >= 0 && task.cpu_ns >= 0 && task.name.back() == '\0');
  }
}

void parse_valid_files(FuzzedDataProvider& values) {
  check_sample(values);
  check_mappings(values);
  std::vector<TaskRecord> written(values.ConsumeIntegralInRange(0, 8));
  std::string bytes;
  uint64_t reported = 0, lost;
  for (TaskRecord& task : written) {
    std::string record = make_record(values, task);
    EXPECT(record.size() <= kLargestTaskRecordBytes);
    EXPECT(!parse_task_record(std::as_bytes(std::span(record)).first(record.size() - 8)));
    bytes += record;
    if (!values.ConsumeBool()) continue;
    int64_t count = any_count(values);
    bytes += frame(PERF_RECORD_LOST, 0, pack(task.writer, count), task);
    reported += count;
  }
  std::vector<TaskRecord> parsed = through_ring(bytes, values.ConsumeIntegral<uint64_t>() * 8, lost);
  EXPECT(std::ranges::equal(parsed, written, {}, fields_of, fields_of) && lost == reported);
}
