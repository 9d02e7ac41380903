#include <charconv>
#include <utility>

#include "symbols/rust_names.h"

namespace isometer {
namespace {

bool is_hash(std::string_view part) {
  return part.size() == 17 && part[0] == 'h' && part.find_first_not_of("0123456789abcdef", 1) == part.npos;
}

// `code` is what lies between two dollar signs.
bool append_escaped(std::string& name, std::string_view code) {
  constexpr std::pair<std::string_view, char> kSigns[] = {{"SP", '@'}, {"BP", '*'}, {"RF", '&'}, {"LT", '<'},
                                                          {"GT", '>'}, {"LP", '('}, {"RP", ')'}, {"C", ','}};
  for (auto [known, sign] : kSigns) {
    if (code == known) return append_utf8(name, sign);
  }
  if (!code.starts_with('u')) return false;
  uint32_t code_point = 0;
  auto [end, error] = std::from_chars(code.data() + 1, code.data() + code.size(), code_point, 16);
  return error == std::errc() && end == code.data() + code.size() && append_utf8(name, code_point);
}

bool append_part(std::string& name, std::string_view part) {
  if (part.starts_with("_$")) part.remove_prefix(1);
  while (!part.empty()) {
    size_t length = 1;
    if (part.starts_with("..")) {
      name += "::";
      length = 2;
    } else if (part.starts_with('$')) {
      size_t end = part.find('$', 1);
      if (end == part.npos || !append_escaped(name, part.substr(1, end - 1))) return false;
      length = end + 1;
    } else {
      name += part[0];
    }
    part.remove_prefix(length);
  }
  return true;
}

}  // namespace

bool append_utf8(std::string& text, uint64_t code_point) {
  if (code_point > 0x10ffff || (code_point >= 0xd800 && code_point <= 0xdfff)) return false;
  constexpr uint8_t kFirstByte[] = {0, 0xc0, 0xe0, 0xf0};
  int more = (code_point >= 0x80) + (code_point >= 0x800) + (code_point >= 0x10000);
  text += static_cast<char>(kFirstByte[more] | code_point >> 6 * more);
  while (more-- > 0) text += static_cast<char>(0x80 | (code_point >> 6 * more & 0x3f));
  return true;
}

std::optional<std::string> take_rust_legacy_name(std::string_view& symbol) {
  if (!symbol.starts_with("_ZN")) return {};
  std::string name;
  for (std::string_view rest = symbol.substr(3);;) {
    size_t length = 0;
    auto [after, error] = std::from_chars(rest.data(), rest.data() + rest.size(), length);
    rest.remove_prefix(after - rest.data());
    if (error != std::errc() || length >= rest.size()) return {};
    std::string_view part = rest.substr(0, length);
    rest.remove_prefix(length);
    if (!name.empty() && is_hash(part) && (rest == "E" || rest.starts_with("E."))) {
      symbol = rest.substr(1);
      return name;
    }
    if (!name.empty()) name += "::";
    if (!append_part(name, part)) return {};
  }
}

}  // namespace isometer
