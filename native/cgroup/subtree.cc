#include "cgroup/subtree.h"

#include <sys/stat.h>

#include "os/system_error.h"
#include "reading/directory.h"
#include "reading/kernel_file.h"

namespace isometer {
namespace {

// Each level holds a descriptor and a page of stack.
constexpr int kDeepestLevel = 64;

// A descendant may be removed at any time. A threaded one has its processes listed by its domain.
bool is_harmless(int error) { return error == ENOENT || error == ENODEV || error == EOPNOTSUPP; }

struct Walk {
  const char* file;
  double (*count)(std::string_view);
  double& sum;

  // Nothing is kept open: v1 serves an open descriptor the same list of members again.
  int visit(int parent, const char* name, int level) const {
    if (level > kDeepestLevel) return ELOOP;
    UniqueFd directory = open_directory(name, parent);
    if (!directory) return errno;
    TextBuffer& buffer = thread_buffer();
    if (int error = buffer.read_once(file, directory.get())) return error;
    sum += count(buffer.text());

    struct stat status {};
    bool is_leaf = fstat(directory.get(), &status) == 0 && status.st_nlink == 2;
    if (is_leaf) return 0;
    int failure = 0;
    int listing_error = for_each_entry(directory.get(), [&](const char* child, bool is_directory) {
      int error = is_directory ? visit(directory.get(), child, level + 1) : 0;
      if (error && !is_harmless(error)) failure = error;
    });
    return failure ? failure : listing_error;
  }
};

void list_children(int parent, const char* name, const std::string& path, int level, std::string& lines) {
  UniqueFd directory = open_directory(name, parent);
  // A shorter list would say that cgroups had been removed.
  if (!directory && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    throw SystemError(errno, "open", name);
  if (!directory || level > kDeepestLevel) return;
  for_each_entry(directory.get(), [&](const char* child, bool is_directory) {
    struct stat status {};
    if (!is_directory || fstatat(directory.get(), child, &status, 0) != 0) return;
    std::string child_path = path + "/" + child;
    lines += std::to_string(status.st_ino) + " " + child_path + "\n";
    if (status.st_nlink != 2) list_children(directory.get(), child, child_path, level + 1, lines);
  });
}

}  // namespace

std::string list_subtree(const std::string& path) {
  std::string lines;
  list_children(AT_FDCWD, path.c_str(), "", 0, lines);
  return lines;
}

int sum_over_subtree(const std::string& path, const char* file, double (*count)(std::string_view),
                     double& sum) {
  return Walk{file, count, sum}.visit(AT_FDCWD, path.c_str(), 0);
}

}  // namespace isometer
