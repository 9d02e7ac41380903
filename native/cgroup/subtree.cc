#include "cgroup/subtree.h"

#include <sys/stat.h>

#include "os/system_error.h"
#include "reading/directory.h"
#include "reading/kernel_file.h"
#include "reading/text.h"

namespace isometer {
namespace {

// Each level holds a descriptor and a page of stack.
constexpr int kDeepestLevel = 64;

// A descendant may be removed at any time. A threaded one has its processes listed by its domain.
bool is_harmless(int error) { return error == ENOENT || error == ENODEV || error == EOPNOTSUPP; }

struct Walk {
  const char* file;
  std::function<double(std::string_view)> count;
  double& sum;
  const SubtreeSums* known;

  // Nothing is kept open: v1 serves an open descriptor the same list of members again.
  int visit(int parent, const char* name, const std::string& path, int level) const {
    if (level > kDeepestLevel) return ELOOP;
    if (known) {
      if (auto found = known->find(path + "/" + file)) {
        sum += *found;
        return 0;
      }
    }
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
      int error =
          is_directory ? visit(directory.get(), child, known ? path + "/" + child : "", level + 1) : 0;
      if (error && !is_harmless(error)) failure = error;
    });
    return failure ? failure : listing_error;
  }
};

// Only v2 tells, and that saves asking each of them.
bool has_only_leaves(int directory) {
  constexpr nlink_t kManyChildren = 4;
  struct stat status {};
  TextBuffer& buffer = thread_buffer();
  return fstat(directory, &status) == 0 && status.st_nlink >= 2 + kManyChildren &&
         buffer.read_once("cgroup.stat", directory) == 0 &&
         keyed_count(buffer.text(), "nr_descendants") == static_cast<double>(status.st_nlink - 2);
}

void list_children(int parent, const char* name, const std::string& path, int level, std::string& lines) {
  UniqueFd directory = open_directory(name, parent);
  // A shorter list would say that cgroups had been removed.
  if (!directory && (errno == EMFILE || errno == ENFILE || errno == ENOMEM))
    throw SystemError(errno, "open", name);
  if (!directory || level > kDeepestLevel) return;
  bool are_leaves = has_only_leaves(directory.get());
  for_each_dirent(directory.get(), [&](const dirent& child) {
    if (child.d_type != DT_DIR) return;
    struct stat status {};
    if (!are_leaves && fstatat(directory.get(), child.d_name, &status, 0) != 0) return;
    std::string child_path = path + "/" + child.d_name;
    lines += std::to_string(child.d_ino) + " " + child_path + "\n";
    if (!are_leaves && status.st_nlink != 2)
      list_children(directory.get(), child.d_name, child_path, level + 1, lines);
  });
}

}  // namespace

std::string list_subtree(const std::string& path) {
  std::string lines;
  list_children(AT_FDCWD, path.c_str(), "", 0, lines);
  return lines;
}

int read_subtree(const std::string& path, const char* file, std::function<void(std::string_view)> take) {
  double files = 0;
  auto count = [&](std::string_view text) { return take(text), 1.0; };
  return Walk{file, count, files, nullptr}.visit(AT_FDCWD, path.c_str(), path, 0);
}

int sum_over_subtree(const std::string& path, const char* file, double (*count)(std::string_view),
                     double& sum, const SubtreeSums* known) {
  return Walk{file, count, sum, known}.visit(AT_FDCWD, path.c_str(), path, 0);
}

}  // namespace isometer
