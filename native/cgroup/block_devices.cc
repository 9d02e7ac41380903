#include "cgroup/block_devices.h"

#include <sys/sysmacros.h>

#include "cgroup/io_files.h"
#include "os/files.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {
namespace {

constexpr int kDeepestStack = 16;

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

void add_device(const std::string& directory, std::vector<dev_t>& devices) {
  std::string text = read_file(directory + "/dev").value_or("");
  std::string_view rest = text;
  if (std::optional<dev_t> device = parse_device(take_word(rest))) devices.push_back(*device);
}

void add_devices_beneath(const std::string& directory, int depth, std::vector<dev_t>& devices) {
  if (depth == kDeepestStack) return;
  auto descend = [&](const std::string& lower) {
    add_device(lower, devices);
    add_devices_beneath(lower, depth + 1, devices);
  };
  if (exists(directory + "/partition")) descend(directory + "/..");
  std::string members = directory + "/slaves/";
  for_each_entry(members.c_str(), [&](const char* name, bool) { descend(members + name); });
}

// Fields 3 and 7 of a disk's stat file count the sectors read and written.
bool has_moved_data(std::string_view stat) {
  for (int field = 1; field <= 7; field++) {
    double count = parse_count(take_word(stat));
    if ((field == 3 || field == 7) && count > 0) return true;
  }
  return false;
}

}  // namespace

std::vector<dev_t> devices_beneath(const std::string& sysfs, dev_t device) {
  std::vector<dev_t> devices;
  std::string name = std::to_string(major(device)) + ":" + std::to_string(minor(device));
  add_devices_beneath(sysfs + "/dev/block/" + name, 0, devices);
  return devices;
}

std::vector<dev_t> disks_in_use(const std::string& sysfs) {
  std::vector<dev_t> disks;
  std::string all_disks = sysfs + "/block/";
  for_each_entry(all_disks.c_str(), [&](const char* name, bool) {
    std::string disk = all_disks + name;
    if (exists(disk + "/device") && has_moved_data(read_file(disk + "/stat").value_or("")))
      add_device(disk, disks);
  });
  return disks;
}

}  // namespace isometer
