#include "elf/open_beneath.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <climits>
#include <string>
#include <vector>

namespace isometer {

UniqueFd open_beneath(int root, std::string_view path) {
  int links_left = 40;
  std::vector<UniqueFd> directories;
  std::string rest(path);
  while (!rest.empty()) {
    std::string name = rest.substr(0, rest.find('/'));
    rest.erase(0, name.size() + 1);
    if (name == ".." && !directories.empty()) directories.pop_back();
    if (name.empty() || name == "." || name == "..") continue;

    int parent = directories.empty() ? root : directories.back().get();
    UniqueFd entry(openat(parent, name.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    struct stat status;
    if (!entry || fstat(entry.get(), &status) < 0) break;
    if (S_ISDIR(status.st_mode)) {
      directories.push_back(std::move(entry));
    } else if (S_ISLNK(status.st_mode)) {
      char target[PATH_MAX];
      ssize_t length = readlinkat(entry.get(), "", target, sizeof target);
      if (length <= 0 || links_left-- == 0) break;
      if (target[0] == '/') directories.clear();
      rest = std::string(target, length) + "/" + rest;
    } else if (S_ISREG(status.st_mode) && rest.empty()) {
      // The flags matter if the file has been replaced since it was looked at.
      return UniqueFd(
          openat(parent, name.c_str(), O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC));
    } else {
      break;
    }
  }
  return {};
}

}  // namespace isometer
