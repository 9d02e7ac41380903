#include "profile/address_space.h"

namespace isometer {

void AddressSpace::add(const MappingRecord& record, int64_t time_ns) {
  auto [start, end, offset, device, inode, generation, path] = record;
  if (const Mapping* last = find(end - 1); last && last->end > end) mappings_.emplace(end, *last);
  auto first = mappings_.lower_bound(start);
  if (first != mappings_.begin())
    std::prev(first)->second.end = std::min(std::prev(first)->second.end, start);
  mappings_.erase(first, mappings_.lower_bound(end));
  auto file = std::make_shared<MappedFile>(
      MappedFile{std::string(path), start, end, device, inode, generation, time_ns});
  mappings_.emplace(start, Mapping{end, offset - start, std::move(file)});
}

const AddressSpace::Mapping* AddressSpace::find(uint64_t address) const {
  auto next = mappings_.upper_bound(address);
  if (next == mappings_.begin()) return nullptr;
  const Mapping& mapping = std::prev(next)->second;
  return address < mapping.end ? &mapping : nullptr;
}

}  // namespace isometer
