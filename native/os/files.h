#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace isometer {

// The whole file, or nothing with errno set.
std::optional<std::string> read_file(const std::string& path);

// One write to an existing file, as kernel control files expect. False, with errno set, on failure.
bool write_file(const std::string& path, std::string_view text);

// The names of the directories in `path`; none if it cannot be listed.
std::vector<std::string> list_directories(const std::string& path);

}  // namespace isometer
