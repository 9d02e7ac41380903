#include "cgroup/cgroup_files.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace isometer {
namespace {

UniqueFd open_path(const char* path, int parent = AT_FDCWD) {
  return UniqueFd(openat(parent, path, O_PATH | O_CLOEXEC));
}

}  // namespace

std::pair<int, const char*> CgroupRound::split(const std::string& path) {
  constexpr size_t kMostParents = 16;
  size_t slash = path.rfind('/');
  if (slash == path.npos) return {AT_FDCWD, path.c_str()};
  std::string_view parent_path(path.data(), slash + 1);
  auto parent = std::ranges::find_if(parents_, [&](const auto& known) { return known.first == parent_path; });
  if (parent == parents_.end()) {
    if (parents_.size() == kMostParents) parents_.pop_back();
    std::string name(parent_path);
    parents_.emplace_front(name, open_path(name.c_str()));
    parent = parents_.begin();
  }
  return {parent->second.get(), path.c_str() + slash + 1};
}

ino_t CgroupRound::inode_of(const std::string& path) {
  auto [parent, name] = split(path);
  struct stat status {};
  return fstatat(parent, name, &status, 0) == 0 ? status.st_ino : 0;
}

UniqueFd CgroupRound::open_directory(const std::string& path) {
  auto [parent, name] = split(path);
  UniqueFd directory = open_path(name, parent);
  // The parent may have been made anew since it was opened.
  return directory ? std::move(directory) : open_path(path.c_str());
}

int CgroupFiles::read(KernelFile& file, const Cgroup& cgroup, const char* name, TextBuffer& buffer) {
  if (!opens_many_) return read_cgroup_file(file, cgroup, name, buffer);
  int directory = directory_of(cgroup);
  return directory < 0 ? errno : file.read_at(buffer, directory, name);
}

// Only v2 lists members afresh to a descriptor that stays open.
int CgroupFiles::sum(KernelFile& file, const Cgroup& cgroup, const char* name,
                     double (*count)(std::string_view), double& total) {
  int error = 0;
  if ((cgroup.version == 2 || opens_many_) && is_leaf(cgroup)) {
    TextBuffer& buffer = thread_buffer();
    error =
        cgroup.version == 2 ? read(file, cgroup, name, buffer) : buffer.read_once(name, directory_of(cgroup));
    total = count(buffer.text());
  } else {
    error = sum_over_subtree(cgroup.path, name, count, total, round_ ? &round_->sums : nullptr);
  }
  if (!error && round_) round_->sums.note(cgroup.path + "/" + name, total);
  return error;
}

bool CgroupFiles::is_leaf(const Cgroup& cgroup) {
  if (last_leaf_ == &cgroup) return true;
  struct stat status {};
  int result = opens_many_ ? fstat(directory_of(cgroup), &status) : stat(cgroup.path.c_str(), &status);
  if (result == 0 && status.st_nlink == 2) last_leaf_ = &cgroup;
  return last_leaf_ == &cgroup;
}

int CgroupFiles::directory_of(const Cgroup& cgroup) {
  for (const auto& [path, directory] : open_) {
    if (*path == cgroup.path) return directory.get();
  }
  UniqueFd directory = round_ ? round_->open_directory(cgroup.path) : open_path(cgroup.path.c_str());
  return directory ? open_.emplace_back(&cgroup.path, std::move(directory)).second.get() : -1;
}

}  // namespace isometer
