#include "launcher/mounts.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>

#include <map>

#include "os/system_error.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

using Kind = MountStep::Kind;

void check(long result, const char* call, const std::string& path = "") {
  if (result < 0) throw SystemError(errno, call, path);
}

UniqueFd open_path(const std::string& path, int flags = 0) {
  UniqueFd fd(open(path.c_str(), O_PATH | O_CLOEXEC | flags));
  check(fd.get(), "mount-source", path);
  return fd;
}

void make_mount_point(const std::string& path, mode_t type) {
  if (access(path.c_str(), F_OK) == 0) return;
  size_t slash = path.rfind('/');
  if (slash != 0 && slash != std::string::npos) make_mount_point(path.substr(0, slash), S_IFDIR);
  int made = S_ISDIR(type) ? mkdir(path.c_str(), 0755) : mknod(path.c_str(), S_IFREG | 0644, 0);
  // Another container may be starting in the same root file system.
  if (errno != EEXIST) check(made, "mount-point", path);
}

void make_read_only(const std::string& target) {
  struct statvfs current;
  check(statvfs(target.c_str(), &current), "mount", target);
  // A remount drops the restrictions that it does not repeat.
  unsigned long kept = current.f_flag & (MS_NOSUID | MS_NODEV | MS_NOEXEC);
  check(mount(nullptr, target.c_str(), nullptr, MS_BIND | MS_REMOUNT | MS_RDONLY | kept, nullptr), "mount",
        target);
}

// The working directory is /proc/self/fd, so a descriptor's number names its file.
void bind(const UniqueFd& source, const std::string& target, bool read_only) {
  struct stat status;
  check(fstat(source.get(), &status), "mount", target);
  make_mount_point(target, status.st_mode);
  // The mounts beneath a read-only source are left out, because they would stay writable.
  unsigned long flags = read_only ? MS_BIND : MS_BIND | MS_REC;
  check(mount(std::to_string(source.get()).c_str(), target.c_str(), nullptr, flags, nullptr), "mount",
        target);
  if (read_only) make_read_only(target);
}

// Inside a user namespace no node can be made, so there it is bound.
void copy_device(const UniqueFd& source, const std::string& target) {
  struct stat status;
  check(fstat(source.get(), &status), "mount", target);
  if (mknod(target.c_str(), status.st_mode, status.st_rdev) != 0) return bind(source, target, false);
  check(chmod(target.c_str(), status.st_mode & 0777), "mount-point", target);
}

void take(const MountStep& step, const UniqueFd& source) {
  const char* target = step.target.c_str();
  switch (step.kind) {
    case Kind::kBind:
    case Kind::kBindReadOnly:
      return bind(source, step.target, step.kind == Kind::kBindReadOnly);
    case Kind::kDevice:
      return copy_device(source, step.target);
    case Kind::kTmpfs:
      make_mount_point(step.target, S_IFDIR);
      return check(mount("tmpfs", target, "tmpfs", MS_NOSUID, "mode=755"), "mount", target);
    case Kind::kSymlink:
      return check(symlink(step.source.c_str(), target), "mount-point", target);
    case Kind::kMakeReadOnly:
      return make_read_only(step.target);
  }
}

void change_root(const UniqueFd& directory) {
  check(fchdir(directory.get()), "chroot");
  check(chroot("."), "chroot");
}

// Unlike chroot, this lets go of the host's mounts, and leaves the workload able to make user namespaces.
void pivot_into(const UniqueFd& root) {
  check(fchdir(root.get()), "chroot");
  if (syscall(SYS_pivot_root, ".", ".") == 0) return check(umount2(".", MNT_DETACH), "umount");
  // A host that runs from its initial RAM disk cannot pivot.
  change_root(root);
}

}  // namespace

void MountPlan::add(const std::string& kind, const std::string& target, const std::string& source) {
  static const std::map<std::string, Kind> kinds = {
      {"bind", Kind::kBind},       {"bind-read-only", Kind::kBindReadOnly},
      {"device", Kind::kDevice},   {"tmpfs", Kind::kTmpfs},
      {"symlink", Kind::kSymlink}, {"make-read-only", Kind::kMakeReadOnly}};
  steps.push_back({kinds.at(kind), target, source});
}

void enter_mount_namespace(const MountPlan& plan) {
  check(unshare(CLONE_NEWNS), "unshare");
  // A slave still hears of the host's unmounts, so it keeps no disk busy.
  check(mount(nullptr, "/", nullptr, MS_REC | MS_SLAVE, nullptr), "mount", "/");

  // Everything of the host's is opened first, while no mount of ours hides it.
  std::vector<UniqueFd> sources;
  for (const MountStep& step : plan.steps) {
    bool names_file = !step.source.empty() && step.kind != Kind::kSymlink;
    sources.push_back(names_file ? open_path(step.source) : UniqueFd());
  }
  UniqueFd host_root = open_path("/");
  UniqueFd descriptors = open_path("/proc/self/fd");
  UniqueFd root;
  if (const char* path = plan.rootfs.c_str(); *path) {
    check(mount(path, path, nullptr, MS_BIND | MS_REC, nullptr), "mount", path);
    root = open_path(path, O_DIRECTORY);
    // So that a link in a target's path leads where it will for the workload, and never to the host's files.
    change_root(root);
  }

  check(fchdir(descriptors.get()), "mount-source", "/proc/self/fd");
  mode_t mask = umask(022);
  for (size_t index = 0; index < sources.size(); index++) take(plan.steps[index], sources[index]);
  umask(mask);

  change_root(host_root);
  if (root) pivot_into(root);
}

}  // namespace isometer
