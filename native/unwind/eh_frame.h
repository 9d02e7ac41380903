#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "elf/elf_file.h"
#include "unwind/cursor.h"

namespace isometer {

// A common information entry: what several functions' call frame information shares.
struct Cie {
  uint64_t code_alignment = 0;
  uint64_t data_alignment = 0;
  uint64_t return_address = 0;
  uint8_t pointer_encoding = Cursor::kAbsptr;
  bool has_augmentation_data = false;
  bool is_signal_frame = false;
  Cursor instructions;
};

// A frame description entry: the call frame information of one function.
struct Fde {
  Cie cie;
  uint64_t start = 0;
  uint64_t length = 0;
  Cursor instructions;
};

// The bytes at an ELF address. There are none if no segment holds it.
std::string read_at_address(const ElfFile& file, uint64_t address, uint64_t length);

// Finds entries in .eh_frame, as the Linux Standard Base describes it. It searches the table in
// .eh_frame_hdr, a block at a time. For a file that lacks one it reads the whole section once.
class EhFrame {
 public:
  // The file must outlive it.
  explicit EhFrame(const ElfFile& file);

  // The entry that covers this address. Its instructions stay valid until the next call.
  std::optional<Fde> find(uint64_t address);

 private:
  struct IndexEntry {
    uint64_t start;
    uint64_t fde_address;
  };

  bool read_header();
  void build_index();
  IndexEntry table_entry(std::string_view entries, size_t index) const;
  std::optional<uint64_t> search_table(uint64_t address);
  std::optional<uint64_t> search_index(uint64_t address) const;
  std::string read_entry(uint64_t address) const;

  const ElfFile& file_;
  uint64_t header_address_ = 0;
  uint64_t table_address_ = 0;
  uint64_t table_entries_ = 0;
  // The first function of each block of the table, once a search has passed it.
  std::vector<std::optional<uint64_t>> block_starts_;
  std::vector<IndexEntry> index_;
  std::string fde_bytes_;
  std::string cie_bytes_;
  std::optional<uint64_t> cie_address_;
};

}  // namespace isometer
