#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <unordered_map>

#include "profile/address_space.h"
#include "symbols/elf_symbols.h"
#include "unwind/call_frames.h"

namespace isometer {

// An ELF file that some process runs.
class Binary {
 public:
  Binary(std::shared_ptr<const ElfFile> file, int root, const std::string& path);

  const ElfFile& file() const { return *file_; }
  CallFrames& call_frames() { return call_frames_; }

  // Without a symbol, a function is named by where it begins. It is valid until the next call.
  const std::string& name_at(uint64_t elf_address);

 private:
  const std::shared_ptr<const ElfFile> file_;
  const std::string file_name_;
  CallFrames call_frames_;
  ElfSymbols symbols_;
  std::unordered_map<uint64_t, std::string> names_;
};

// Finds the file behind a mapping, and opens each once for all processes.
class Binaries {
 public:
  // `root` is a descriptor of the process's root directory, or -1. Null if the very file that was mapped
  // cannot be had, as when it has been rebuilt since: another's names would be wrong.
  Binary* find(MappedFile& mapped, pid_t pid, int root);

  // Closes those that no process has mapped for a while.
  void close_unused(int64_t time_ns);

  // Whether a file has been left unread, because too many were open.
  bool lacks_descriptors() const { return lacks_descriptors_; }

 private:
  struct Entry {
    std::shared_ptr<Binary> binary;
    // As it was when it was opened. It is gone or different if a mapping's file has another.
    int64_t modified_ns;
    int64_t used_ns;
  };

  std::shared_ptr<Binary> seek(const MappedFile& mapped, pid_t pid, int root);
  UniqueFd open_within_limit(int directory, const std::string& path);

  // By the mapping's device, inode and generation.
  std::map<std::tuple<uint64_t, uint64_t, uint64_t>, Entry> entries_;
  std::shared_ptr<Binary> vdso_;
  bool lacks_descriptors_ = false;
};

// The last part of a mapping's path, without the kernel's " (deleted)".
std::string file_name_of(std::string_view path);

}  // namespace isometer
