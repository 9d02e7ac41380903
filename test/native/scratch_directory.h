#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

// A temporary directory that stands in for /sys or a cgroup.
struct ScratchDirectory {
  std::string path = std::filesystem::temp_directory_path() / "isometer-XXXXXX";

  ScratchDirectory() {
    if (!mkdtemp(path.data())) std::abort();
  }
  ~ScratchDirectory() { std::filesystem::remove_all(path); }

  void write(const std::string& name, const std::string& text) const { std::ofstream(place(name)) << text; }
  void link(const std::string& name, const std::string& target) const {
    std::filesystem::create_directory_symlink(path + "/" + target, place(name));
  }

 private:
  std::filesystem::path place(const std::string& name) const {
    std::filesystem::path file = path + "/" + name;
    std::filesystem::create_directories(file.parent_path());
    return file;
  }
};
