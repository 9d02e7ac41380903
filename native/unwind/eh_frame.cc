#include "unwind/eh_frame.h"

#include <algorithm>

namespace isometer {
namespace {

// These bound the time and memory that a damaged file can take.
constexpr uint64_t kMostEntryBytes = 256 << 10;
constexpr uint64_t kMostSectionBytes = 64 << 20;
constexpr uint64_t kMostTableEntries = 16 << 20;
constexpr size_t kMostAugmentationLetters = 8;

constexpr uint64_t kUsualEntryBytes = 256;
constexpr uint64_t kTableEntryBytes = 8;
constexpr uint64_t kBlockEntries = 256;

uint64_t take_length(Cursor& cursor) {
  uint64_t length = cursor.fixed<uint32_t>();
  return length == UINT32_MAX ? cursor.fixed<uint64_t>() : length;
}

struct Entry {
  // Absent if it is a CIE itself.
  std::optional<uint64_t> cie_address;
  Cursor body;
};

std::optional<Entry> take_entry(Cursor& cursor) {
  uint64_t length = take_length(cursor), address = cursor.address();
  Entry entry{{}, Cursor(cursor.take(length), address)};
  if (uint64_t distance = entry.body.fixed<uint32_t>()) entry.cie_address = address - distance;
  if (entry.body.has_failed()) return {};
  return entry;
}

bool parse_augmentation(std::string_view letters, Cursor data, Cie& cie) {
  for (char letter : letters) {
    if (letter == 'R') {
      cie.pointer_encoding = data.byte();
    } else if (letter == 'P') {
      data.encoded(data.byte());
    } else if (letter == 'L') {
      data.byte();
    } else if (letter == 'S') {
      cie.is_signal_frame = true;
    } else if (letter != 'B' && letter != 'G') {  // arm64's second signing key, and its tagged stacks
      return false;
    }
  }
  return !data.has_failed();
}

std::optional<Cie> parse_cie(Cursor cursor) {
  std::optional<Entry> entry = take_entry(cursor);
  if (!entry || entry->cie_address) return {};
  Cursor& body = entry->body;
  uint8_t version = body.byte();
  if (version != 1 && version != 3 && version != 4) return {};
  std::string_view letters = body.take(body.rest().substr(0, kMostAugmentationLetters).find('\0'));
  body.byte();
  if (version == 4) body.take(2);  // The sizes of an address and of a segment selector
  Cie cie;
  cie.code_alignment = body.uleb128();
  cie.data_alignment = body.sleb128();
  cie.return_address = version == 1 ? body.byte() : body.uleb128();
  if (!letters.empty()) {
    cie.has_augmentation_data = true;
    uint64_t length = body.uleb128(), address = body.address();
    if (letters[0] != 'z' ||
        !parse_augmentation(letters.substr(1), Cursor(body.take(length), address), cie)) {
      return {};
    }
  }
  if (body.has_failed()) return {};
  cie.instructions = body;
  return cie;
}

std::optional<Fde> parse_fde(Cursor body, Cursor cie_bytes) {
  std::optional<Cie> cie = parse_cie(cie_bytes);
  if (!cie) return {};
  uint64_t start = body.pointer(cie->pointer_encoding);
  uint64_t length = body.encoded(cie->pointer_encoding & Cursor::kFormatMask);
  if (cie->has_augmentation_data) body.take(body.uleb128());
  if (body.has_failed()) return {};
  return Fde{*cie, start, length, body};
}

// The last of `count` rising values that is at most `address`.
template <typename ValueAt>
std::optional<size_t> last_at_most(uint64_t address, size_t count, ValueAt value_at) {
  size_t low = 0, high = count;
  while (low < high) {
    size_t middle = low + (high - low) / 2;
    if (value_at(middle) <= address) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  if (low == 0) return {};
  return low - 1;
}

}  // namespace

std::string read_at_address(const ElfFile& file, uint64_t address, uint64_t length) {
  std::optional<uint64_t> offset = file.offset_of(address);
  return offset ? file.read(*offset, length) : std::string();
}

EhFrame::EhFrame(const ElfFile& file) : file_(file) {
  if (!read_header()) build_index();
}

bool EhFrame::read_header() {
  const Elf64_Phdr* segment = file_.find_segment(PT_GNU_EH_FRAME);
  if (!segment) return false;
  header_address_ = segment->p_vaddr;
  std::string bytes = read_at_address(file_, header_address_, 32);
  Cursor header(bytes, header_address_);
  uint8_t version = header.byte(), section_encoding = header.byte(), count_encoding = header.byte();
  // Every linker writes its table in this encoding.
  if (version != 1 || header.byte() != (Cursor::kDatarel | Cursor::kSdata4)) return false;
  header.encoded(section_encoding);
  uint64_t count = header.encoded(count_encoding);
  if (count == 0 || count > std::min(kMostTableEntries, segment->p_filesz / kTableEntryBytes)) return false;
  table_address_ = header.address();
  if (read_at_address(file_, table_address_ + count * kTableEntryBytes - 1, 1).empty()) return false;
  table_entries_ = count;
  block_starts_.resize((count + kBlockEntries - 1) / kBlockEntries);
  return true;
}

void EhFrame::build_index() {
  const Elf64_Shdr* section = file_.find_section(".eh_frame");
  if (!section) return;
  std::string bytes = read_at_address(file_, section->sh_addr, std::min(section->sh_size, kMostSectionBytes));
  Cursor cursor(bytes, section->sh_addr);
  while (!cursor.is_at_end()) {
    uint64_t address = cursor.address();
    std::optional<Entry> entry = take_entry(cursor);
    if (!entry || !entry->cie_address) continue;
    Cursor cie_bytes(bytes, section->sh_addr);
    cie_bytes.take(*entry->cie_address - section->sh_addr);
    std::optional<Fde> fde = parse_fde(entry->body, cie_bytes);
    if (fde && fde->length > 0) index_.push_back({fde->start, address});
  }
  std::sort(index_.begin(), index_.end(), [](IndexEntry a, IndexEntry b) { return a.start < b.start; });
}

EhFrame::IndexEntry EhFrame::table_entry(std::string_view entries, size_t index) const {
  Cursor cursor(entries);
  cursor.take(index * kTableEntryBytes);
  return {header_address_ + cursor.fixed<int32_t>(), header_address_ + cursor.fixed<int32_t>()};
}

std::optional<uint64_t> EhFrame::search_table(uint64_t address) {
  auto read_block = [&](size_t block, uint64_t most_entries) {
    uint64_t first = block * kBlockEntries, count = std::min(most_entries, table_entries_ - first);
    return read_at_address(file_, table_address_ + first * kTableEntryBytes, count * kTableEntryBytes);
  };
  std::optional<size_t> block = last_at_most(address, block_starts_.size(), [&](size_t index) {
    if (!block_starts_[index]) block_starts_[index] = table_entry(read_block(index, 1), 0).start;
    return *block_starts_[index];
  });
  if (!block) return {};
  std::string entries = read_block(*block, kBlockEntries);
  std::optional<size_t> found = last_at_most(address, entries.size() / kTableEntryBytes,
                                             [&](size_t index) { return table_entry(entries, index).start; });
  if (!found) return {};
  return table_entry(entries, *found).fde_address;
}

std::optional<uint64_t> EhFrame::search_index(uint64_t address) const {
  auto found = last_at_most(address, index_.size(), [&](size_t index) { return index_[index].start; });
  if (!found) return {};
  return index_[*found].fde_address;
}

std::string EhFrame::read_entry(uint64_t address) const {
  std::string bytes = read_at_address(file_, address, kUsualEntryBytes);
  Cursor cursor(bytes);
  uint64_t length = take_length(cursor);
  if (length > kMostEntryBytes) return {};
  return length <= cursor.rest().size() ? bytes : read_at_address(file_, address, cursor.address() + length);
}

std::optional<Fde> EhFrame::find(uint64_t address) {
  std::optional<uint64_t> fde_address = table_entries_ ? search_table(address) : search_index(address);
  if (!fde_address) return {};
  fde_bytes_ = read_entry(*fde_address);
  Cursor cursor(fde_bytes_, *fde_address);
  std::optional<Entry> entry = take_entry(cursor);
  if (!entry || !entry->cie_address) return {};
  if (cie_address_ != entry->cie_address) {
    cie_address_ = entry->cie_address;
    cie_bytes_ = read_entry(*cie_address_);
  }
  std::optional<Fde> fde = parse_fde(entry->body, Cursor(cie_bytes_, *cie_address_));
  if (!fde || address < fde->start || address - fde->start >= fde->length) return {};
  return fde;
}

}  // namespace isometer
