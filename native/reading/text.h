#pragma once

#include <charconv>
#include <cstdint>
#include <optional>
#include <string_view>

#include "reading/metrics.h"

namespace isometer {

// Removes the next line from `text` and returns it, without its newline.
inline std::string_view take_line(std::string_view& text) {
  std::string_view line = text.substr(0, text.find('\n'));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  return line;
}

// Removes the next word from `text` and returns it. It is empty only at the end.
inline std::string_view take_word(std::string_view& text) {
  auto is_blank = [&](size_t index) { return text[index] == ' ' || text[index] == '\n'; };
  size_t start = 0;
  while (start < text.size() && is_blank(start)) start++;
  size_t end = start;
  while (end < text.size() && !is_blank(end)) end++;
  std::string_view word(text.data() + start, end - start);
  text.remove_prefix(end);
  return word;
}

// Nothing unless all of `word` is a decimal number that fits.
template <typename Integer = uint64_t>
std::optional<Integer> parse_integer(std::string_view word) {
  Integer value{};
  auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), value);
  if (error != std::errc() || end != word.data() + word.size()) return std::nullopt;
  return value;
}

// Removes the next word from `text`, and returns it as a number, or kAbsent.
inline double take_count(std::string_view& text) {
  std::optional<uint64_t> count = parse_integer(take_word(text));
  return count ? static_cast<double>(*count) : kAbsent;
}

// The number that `text` starts with, or kAbsent.
inline double parse_count(std::string_view text) { return take_count(text); }

// What follows `key` and a space at the start of a line; empty if there is no such line.
inline std::string_view find_line(std::string_view text, std::string_view key) {
  while (!text.empty()) {
    std::string_view line = take_line(text);
    if (line.size() > key.size() && line[key.size()] == ' ' && line.starts_with(key)) {
      return line.substr(key.size() + 1);
    }
  }
  return {};
}

// The number on the line `KEY NUMBER`, or kAbsent.
inline double keyed_count(std::string_view text, std::string_view key) {
  return parse_count(find_line(text, key));
}

}  // namespace isometer
