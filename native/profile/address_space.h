#pragma once

#include <map>
#include <memory>
#include <string>

#include "profile/records.h"

namespace isometer {

class Binary;

// What was mapped. A process and its forks share it, so the file is sought once.
struct MappedFile {
  std::string path;
  uint64_t start, end, device, inode, generation;
  // When it was mapped, or first seen to be.
  int64_t time_ns;
  bool was_sought = false;
  // Null if it could not be found, or is not an ELF file.
  std::shared_ptr<Binary> binary = nullptr;
};

// The executable mappings of a process. The kernel does not report their removal, so one stays until another
// covers it.
class AddressSpace {
 public:
  struct Mapping {
    uint64_t end;
    // What is added to an address to give its place in the file.
    uint64_t to_offset;
    std::shared_ptr<MappedFile> file;
  };

  void add(const MappingRecord& record, int64_t time_ns);
  const Mapping* find(uint64_t address) const;
  bool is_empty() const { return mappings_.empty(); }

 private:
  // By their start. None overlap.
  std::map<uint64_t, Mapping> mappings_;
};

}  // namespace isometer
