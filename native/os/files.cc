#include "os/files.h"

#include <dirent.h>
#include <fcntl.h>

#include <cerrno>

#include "os/unique_fd.h"

namespace isometer {

std::optional<std::string> read_file(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) return std::nullopt;
  // Some files never end. A list of four million pids is half of this.
  constexpr size_t kLargestFileBytes = 64 << 20;
  std::string text;
  char buffer[4096];
  for (;;) {
    ssize_t length = read(file.get(), buffer, sizeof buffer);
    if (length == 0) return text;
    if (text.size() > kLargestFileBytes) {
      errno = EFBIG;
      return std::nullopt;
    }
    if (length > 0) {
      text.append(buffer, length);
    } else if (errno != EINTR) {
      return std::nullopt;
    }
  }
}

bool write_file(const std::string& path, std::string_view text) {
  UniqueFd file(open(path.c_str(), O_WRONLY | O_CLOEXEC));
  return file && TEMP_FAILURE_RETRY(write(file.get(), text.data(), text.size())) >= 0;
}

std::vector<std::string> list_directories(const std::string& path) {
  std::vector<std::string> names;
  DIR* directory = opendir(path.c_str());
  if (!directory) return names;
  while (const dirent* entry = readdir(directory)) {
    std::string_view name = entry->d_name;
    if (entry->d_type == DT_DIR && name != "." && name != "..") names.emplace_back(name);
  }
  closedir(directory);
  return names;
}

}  // namespace isometer
