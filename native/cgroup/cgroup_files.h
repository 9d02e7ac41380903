#pragma once

#include <deque>
#include <string>
#include <utility>
#include <vector>

#include "cgroup/cgroup.h"
#include "cgroup/subtree.h"

namespace isometer {

// What the readers of many cgroups share, on one thread, for one reading of them all.
class CgroupRound {
 public:
  explicit CgroupRound(SubtreeSums& shared) : sums(shared) {}

  // With descendants read first, no cgroup is read twice.
  SubtreeSums& sums;

  // Neighbours have the same parent, whose path is then walked once.
  UniqueFd open_directory(const std::string& path);
  // 0 if it is not found in the parent that was opened, which may have been made anew since.
  ino_t inode_of(const std::string& path);

 private:
  // The descriptor of a path's parent, and the rest of the path.
  std::pair<int, const char*> split(const std::string& path);

  std::deque<std::pair<std::string, UniqueFd>> parents_;
};

// The files of one reading of one cgroup. Walking its path costs more than reading most of them, so where
// many are opened it is done once.
class CgroupFiles {
 public:
  CgroupFiles(bool opens_many, CgroupRound* round) : opens_many_(opens_many), round_(round) {}

  int read(KernelFile& file, const Cgroup& cgroup, const char* name, TextBuffer& buffer);

  // For a file that covers one cgroup alone: what `count` makes of it there and in all beneath.
  // Returns 0 or an errno.
  int sum(KernelFile& file, const Cgroup& cgroup, const char* name, double (*count)(std::string_view),
          double& total);

 private:
  bool is_leaf(const Cgroup& cgroup);
  // Negative, with errno set, if it cannot be opened.
  int directory_of(const Cgroup& cgroup);

  bool opens_many_;
  CgroupRound* round_;
  const Cgroup* last_leaf_ = nullptr;
  std::vector<std::pair<const std::string*, UniqueFd>> open_;
};

}  // namespace isometer
