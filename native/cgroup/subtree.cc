#include "cgroup/subtree.h"

#include <sys/stat.h>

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

}  // namespace

int sum_over_subtree(const std::string& path, const char* file, double (*count)(std::string_view),
                     double& sum) {
  return Walk{file, count, sum}.visit(AT_FDCWD, path.c_str(), 0);
}

}  // namespace isometer
