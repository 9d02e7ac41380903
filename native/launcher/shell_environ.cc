// A description has one item for each entry, ended by a comma: its name if the shell passes it on unchanged,
// and otherwise `=` and all of it in hexadecimal.
#include "launcher/shell_environ.h"

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <unordered_map>

#include "os/files.h"

namespace isometer {
namespace {

// The kernel takes no argument of more than 128 KiB.
constexpr size_t kLineLength = 100'000;

std::string_view name_of(std::string_view entry) { return entry.substr(0, entry.find('=')); }

std::unordered_map<std::string_view, std::string_view> own_variables() {
  std::unordered_map<std::string_view, std::string_view> variables;
  for (char** entry = environ; *entry; entry++) variables.try_emplace(name_of(*entry), *entry);
  return variables;
}

// A shell may give `_` and SHLVL another value for each program that it starts.
bool can_go_by_name(std::string_view name) {
  auto is_plain = [](unsigned char character) { return isalnum(character) || character == '_'; };
  return !name.empty() && name != "_" && name != "SHLVL" && std::ranges::all_of(name, is_plain);
}

std::vector<std::string_view> split_ended(std::string_view text, char terminator) {
  std::vector<std::string_view> items;
  for (size_t end; (end = text.find(terminator)) != text.npos; text.remove_prefix(end + 1)) {
    items.push_back(text.substr(0, end));
  }
  return items;
}

// Not by getppid, because /proc may be that of another pid namespace.
std::optional<std::string> read_parent_environ() {
  constexpr std::string_view kField = "\nPPid:\t";
  std::string status = read_file("/proc/self/status").value_or("");
  size_t start = status.find(kField);
  if (start == status.npos) return std::nullopt;
  start += kField.size();
  return read_file("/proc/" + status.substr(start, status.find('\n', start) - start) + "/environ");
}

}  // namespace

std::string describe_shell_environ() {
  auto original = read_parent_environ();
  if (!original) return "";
  auto passed_on = own_variables();
  // The first comma tells an empty environment from an unknown one.
  std::string items = ",";
  for (std::string_view entry : split_ended(*original, '\0')) {
    std::string_view name = name_of(entry);
    if (can_go_by_name(name) && passed_on[name] == entry) {
      items += name;
    } else {
      items += '=';
      for (unsigned char byte : entry)
        items += {"0123456789abcdef"[byte / 16], "0123456789abcdef"[byte % 16]};
    }
    items += ',';
  }
  std::string lines;
  for (size_t start = 0; start < items.size(); start += kLineLength) {
    lines.append(items, start, kLineLength) += '\n';
  }
  return lines;
}

std::vector<std::string> rebuild_shell_environ(std::string_view description) {
  std::vector<std::string> entries;
  if (description.empty()) {
    for (char** entry = environ; *entry; entry++) entries.emplace_back(*entry);
    return entries;
  }
  auto passed_on = own_variables();
  for (std::string_view item : split_ended(description.substr(1), ',')) {
    if (!item.starts_with('=')) {
      entries.emplace_back(passed_on[item]);
      continue;
    }
    std::string& entry = entries.emplace_back();
    for (size_t at = 1; at + 2 <= item.size(); at += 2) {
      unsigned char byte = 0;
      std::from_chars(item.data() + at, item.data() + at + 2, byte, 16);
      entry += byte;
    }
  }
  return entries;
}

}  // namespace isometer
