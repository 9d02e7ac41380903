#include "symbols/perf_map.h"

#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <optional>
#include <utility>

namespace isometer {
namespace {

// The rest of a longer line is dropped.
constexpr size_t kMostLineBytes = 1 << 14;

// Of a file that has grown by more, only the end is read.
constexpr uint64_t kMostUnreadBytes = 1 << 30;

constexpr size_t kComparedBytes = 4096;

// About what a node of the map and the allocator add to a name.
constexpr size_t kEntryBytes = 112;

// Removes a hexadecimal number, the blanks before it and the one after it from `text`.
std::optional<uint64_t> take_hex(std::string_view& text) {
  while (text.starts_with(' ') || text.starts_with('\t')) text.remove_prefix(1);
  if (text.starts_with("0x") || text.starts_with("0X")) text.remove_prefix(2);
  uint64_t value = 0;
  auto [after, error] = std::from_chars(text.data(), text.data() + text.size(), value, 16);
  text.remove_prefix(after - text.data());
  if (error != std::errc() || !(text.starts_with(' ') || text.starts_with('\t'))) return {};
  text.remove_prefix(1);
  return value;
}

}  // namespace

PerfMap::PerfMap(UniqueFd file, size_t most_bytes) : file_(std::move(file)), most_bytes_(most_bytes) {}

void PerfMap::refresh() {
  struct stat status;
  if (fstat(file_.get(), &status) < 0 || !S_ISREG(status.st_mode)) return;
  decltype(version_) version{status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
  if (std::exchange(version_, version) == version) return;

  uint64_t size = status.st_size;
  if (size < offset_ || was_rewritten()) start_at(0);
  if (size - offset_ > kMostUnreadBytes) start_at(size - kMostUnreadBytes);
  std::string buffer(std::min<uint64_t>(size - offset_, 1 << 16), '\0');
  while (offset_ < size) {
    ssize_t length =
        pread(file_.get(), buffer.data(), std::min<uint64_t>(buffer.size(), size - offset_), offset_);
    if (length <= 0) return;
    std::string_view text(buffer.data(), length);
    add_text(text);
    offset_ += length;
    last_bytes_ += text.substr(text.size() - std::min(text.size(), kComparedBytes));
    last_bytes_.erase(0, last_bytes_.size() - std::min(last_bytes_.size(), kComparedBytes));
  }
}

bool PerfMap::was_rewritten() const {
  std::string bytes(last_bytes_.size(), '\0');
  ssize_t length = pread(file_.get(), bytes.data(), bytes.size(), offset_ - bytes.size());
  return length != std::ssize(bytes) || bytes != last_bytes_;
}

void PerfMap::start_at(uint64_t offset) {
  offset_ = offset;
  last_bytes_.clear();
  // The end of a line that began earlier must not be taken for a whole one, so it gets a start that is no
  // number.
  unfinished_line_ = std::string(offset > 0 ? 1 : 0, '-');
  entries_.clear();
  bytes_ = 0;
}

void PerfMap::add_text(std::string_view text) {
  for (;;) {
    // A JIT that goes on writing at its old place in a file that was truncated leaves zeros before its line.
    if (unfinished_line_.empty()) text.remove_prefix(std::min(text.find_first_not_of('\0'), text.size()));
    size_t end = text.find('\n');
    unfinished_line_ += text.substr(0, std::min(end, kMostLineBytes - unfinished_line_.size()));
    if (end == text.npos) return;
    add_line(unfinished_line_);
    unfinished_line_.clear();
    text.remove_prefix(end + 1);
  }
}

// A line is `START SIZE NAME`.
void PerfMap::add_line(std::string_view line) {
  if (line.ends_with('\r')) line.remove_suffix(1);
  std::optional<uint64_t> start = take_hex(line);
  std::optional<uint64_t> size = start ? take_hex(line) : std::nullopt;
  if (!size || *start + *size <= *start) return;
  add(*start, *start + *size, line);
  if (bytes_ > most_bytes_) forget_oldest();
}

void PerfMap::add(uint64_t start, uint64_t end, std::string_view name) {
  // Most code lies after all that came before it, and then needs no search.
  bool is_last = entries_.empty() || entries_.rbegin()->first < start;
  auto next = is_last ? entries_.end() : entries_.lower_bound(start);
  if (next != entries_.begin()) {
    Entry& before = std::prev(next)->second;
    if (before.end > end) next = insert(next, end, before);
    before.end = std::min(before.end, start);
  }
  while (next != entries_.end() && next->first < end) {
    if (next->second.end > end) insert(std::next(next), end, next->second);
    next = erase(next);
  }
  insert(next, start, {end, line_count_++, std::string(name)});
}

PerfMap::Entries::iterator PerfMap::insert(Entries::iterator before, uint64_t start, Entry entry) {
  bytes_ += kEntryBytes + entry.name.size();
  return entries_.emplace_hint(before, start, std::move(entry));
}

PerfMap::Entries::iterator PerfMap::erase(Entries::iterator entry) {
  bytes_ -= kEntryBytes + entry->second.name.size();
  return entries_.erase(entry);
}

// Each pass forgets the older half of the lines that the entries come from.
void PerfMap::forget_oldest() {
  while (bytes_ > most_bytes_ / 4 * 3) {
    uint64_t oldest = line_count_;
    for (const auto& [start, entry] : entries_) oldest = std::min(oldest, entry.line);
    uint64_t middle = oldest + (line_count_ - 1 - oldest) / 2;
    for (auto entry = entries_.begin(); entry != entries_.end();) {
      entry = entry->second.line <= middle ? erase(entry) : std::next(entry);
    }
  }
}

std::string_view PerfMap::name_at(uint64_t address) const {
  auto next = entries_.upper_bound(address);
  if (next == entries_.begin()) return {};
  const Entry& entry = std::prev(next)->second;
  return address < entry.end ? std::string_view(entry.name) : std::string_view();
}

}  // namespace isometer
