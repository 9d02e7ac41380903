#include "profile/records.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "reading/text.h"

namespace isometer {
namespace {

struct SampleHead {
  perf_event_header header;
  uint64_t address;
  SampleId id;
  uint64_t period;
};

struct MappingHead {
  perf_event_header header;
  pid_t pid, tid;
  uint64_t start, length, offset;
  uint32_t major, minor;
  uint64_t inode, generation;
  uint32_t protection, flags;
};

// A sample up to its stack.
struct SampleParts {
  SampleHead head;
  Bytes reading, chain, registers;
  uint64_t chain_length, abi, stack_room;
};

bool take_words(Bytes& bytes, uint64_t count, Bytes& words) {
  if (count > bytes.size() / sizeof(uint64_t)) return false;
  words = bytes.first(count * sizeof(uint64_t));
  bytes = bytes.subspan(words.size());
  return true;
}

bool take_parts(Bytes& bytes, SampleLayout layout, SampleParts& parts) {
  return take(bytes, parts.head) && take_words(bytes, layout.read_words, parts.reading) &&
         take(bytes, parts.chain_length) && take_words(bytes, parts.chain_length, parts.chain) &&
         take(bytes, parts.abi) &&
         take_words(bytes, parts.abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : layout.register_count,
                    parts.registers) &&
         take(bytes, parts.stack_room);
}

// Removes a number in base 16 from `text`, with the character that ends it.
uint64_t take_hex(std::string_view& text) {
  uint64_t value = 0;
  const char* end = std::from_chars(text.data(), text.data() + text.size(), value, 16).ptr;
  text.remove_prefix(std::min<size_t>(end - text.data() + 1, text.size()));
  return value;
}

}  // namespace

std::optional<int64_t> trim_sample(Bytes& record, SampleLayout layout) {
  Bytes rest = record, room;
  SampleParts parts;
  if (!take_parts(rest, layout, parts)) return {};
  size_t head_bytes = record.size() - rest.size();
  uint64_t used = 0;
  if (parts.stack_room > 0 && !(take_words(rest, parts.stack_room / 8, room) && take(rest, used))) return {};
  record = record.first(head_bytes + std::min<uint64_t>(used, room.size()));
  return parts.head.id.time_ns;
}

bool parse_sample(Bytes record, SampleLayout layout, SampleRecord& sample) {
  SampleParts parts;
  if (!take_parts(record, layout, parts)) return false;
  sample.id = parts.head.id;
  sample.period = parts.head.period;
  sample.count = {};
  if (uint64_t count; take(parts.reading, count)) sample.count = count;
  sample.kernel_addresses.clear();
  sample.user_registers.clear();
  for (uint64_t address; take(parts.chain, address);) {
    // A return address lies after its call, which may be the last instruction of a function.
    bool is_caller = !sample.kernel_addresses.empty();
    if (address < PERF_CONTEXT_MAX) sample.kernel_addresses.push_back(address - is_caller);
  }
  bool is_in_kernel = (parts.head.header.misc & PERF_RECORD_MISC_CPUMODE_MASK) == PERF_RECORD_MISC_KERNEL;
  if (is_in_kernel && sample.kernel_addresses.empty()) sample.kernel_addresses.push_back(parts.head.address);
  for (uint64_t value; take(parts.registers, value);) sample.user_registers.push_back(value);
  sample.is_32_bit = parts.abi == PERF_SAMPLE_REGS_ABI_32;
  sample.stack = record;
  sample.is_stack_at_limit = parts.stack_room > 0 && record.size() == parts.stack_room;
  return true;
}

std::optional<MappingRecord> parse_mapping(Bytes record) {
  MappingHead head;
  if (!take(record, head) || head.start + head.length <= head.start) return {};
  std::string_view rest(reinterpret_cast<const char*>(record.data()), record.size());
  return MappingRecord{head.start,
                       head.start + head.length,
                       head.offset,
                       makedev(head.major, head.minor),
                       head.inode,
                       head.generation,
                       rest.substr(0, rest.find('\0'))};
}

std::optional<MappingRecord> parse_maps_line(std::string_view line) {
  MappingRecord mapping;
  mapping.start = take_hex(line);
  mapping.end = take_hex(line);
  if (mapping.end <= mapping.start || line.size() < 5 || line[2] != 'x') return {};
  line.remove_prefix(5);
  mapping.offset = take_hex(line);
  uint32_t major = take_hex(line);
  mapping.device = makedev(major, take_hex(line));
  mapping.inode = parse_integer(take_word(line)).value_or(0);
  mapping.path = line.substr(std::min(line.find_first_not_of(' '), line.size()));
  return mapping;
}

std::optional<SampleId> sample_id_of(Bytes record) {
  SampleId id;
  if (record.size() < sizeof(perf_event_header) + sizeof id) return {};
  record = record.last(sizeof id);
  take(record, id);
  return id;
}

}  // namespace isometer
