#include "cgroup/io_files.h"

#include <sys/sysmacros.h>

#include <algorithm>

#include "reading/text.h"

namespace isometer {
namespace {

// A device without a number, such as one path of a multipath NVMe disk. The disk has a row of its own.
constexpr std::string_view kUnknownDevice = "(unknown)";

double* io_stat_field(DeviceIo& io, std::string_view key) {
  if (key == "rbytes") return &io.read_bytes;
  if (key == "wbytes") return &io.write_bytes;
  if (key == "rios") return &io.reads;
  return key == "wios" ? &io.writes : nullptr;
}

bool has_no_counts(const DeviceIo& io) {
  return std::isnan(io.read_bytes) && std::isnan(io.write_bytes) && std::isnan(io.reads) &&
         std::isnan(io.writes);
}

bool has_all_counts(const DeviceIo& io) {
  return !std::isnan(io.read_bytes + io.write_bytes + io.reads + io.writes);
}

}  // namespace

std::optional<dev_t> parse_device(std::string_view word) {
  size_t colon = word.find(':');
  if (colon == word.npos) return std::nullopt;
  auto major_number = parse_integer<unsigned>(word.substr(0, colon));
  auto minor_number = parse_integer<unsigned>(word.substr(colon + 1));
  if (!major_number || !minor_number) return std::nullopt;
  return makedev(*major_number, *minor_number);
}

// By words and not by lines: an idle device has no keys, and some kernels put no newline after it.
bool parse_io_stat(std::string_view text, std::vector<DeviceIo>& devices) {
  bool ends_cleanly = text.empty() || text.ends_with('\n');
  bool skips_row = false;
  devices.clear();
  for (std::string_view word; !(word = take_word(text)).empty();) {
    size_t equals = word.find('=');
    if (std::optional<dev_t> device = parse_device(word)) {
      devices.push_back({*device, kAbsent, kAbsent, kAbsent, kAbsent});
      skips_row = false;
    } else if (word == kUnknownDevice || (skips_row && equals != word.npos)) {
      skips_row = true;
    } else if (devices.empty() || equals == word.npos) {
      return false;
    } else if (double* field = io_stat_field(devices.back(), word.substr(0, equals))) {
      *field = parse_count(word.substr(equals + 1));
      if (std::isnan(*field)) return false;
    }
  }
  std::erase_if(devices, has_no_counts);
  return (ends_cleanly || !devices.empty()) && std::all_of(devices.begin(), devices.end(), has_all_counts);
}

bool parse_blkio(std::string_view text, double DeviceIo::*read, double DeviceIo::*write,
                 std::vector<DeviceIo>& devices) {
  while (!text.empty()) {
    std::string_view line = take_line(text);
    std::string_view first = take_word(line);
    if (first == "Total") return true;
    if (first == kUnknownDevice) continue;
    std::optional<dev_t> device = parse_device(first);
    std::string_view operation = take_word(line);
    double count = parse_count(line);
    if (!device || std::isnan(count)) return false;
    if (operation != "Read" && operation != "Write") continue;
    auto io =
        std::find_if(devices.begin(), devices.end(), [&](auto& known) { return known.device == *device; });
    if (io == devices.end()) io = devices.insert(io, {*device, 0, 0, 0, 0});
    (*io).*(operation == "Read" ? read : write) = count;
  }
  return false;
}

}  // namespace isometer
