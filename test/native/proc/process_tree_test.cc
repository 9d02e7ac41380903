#include "proc/process_tree.h"

#include <doctest/doctest.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace isometer;

namespace {

// A line of sleeping processes, each the parent of the next. They end with this object.
struct Lineage {
  explicit Lineage(int length) {
    int ready[2], release[2];
    REQUIRE((pipe(ready) == 0 && pipe(release) == 0));
    char byte;
    root = fork();
    if (root == 0) {
      close(release[1]);
      while (--length > 0 && fork() == 0) continue;
      close(ready[1]);
      bool released = read(release[0], &byte, 1) == 0;
      wait(nullptr);
      _exit(!released);
    }
    lifeline.reset(release[1]);
    for (int fd : {ready[1], release[0]}) close(fd);
    REQUIRE(read(UniqueFd(ready[0]).get(), &byte, 1) == 0);
  }
  ~Lineage() {
    lifeline.reset();
    waitpid(root, nullptr, 0);
  }

  pid_t root;
  UniqueFd lifeline;
};

}  // namespace

TEST_CASE("a tree is found with or without the kernel's lists of children") {
  Lineage lineage(4);
  for (bool scans_host : {!kernel_lists_children(), true}) {
    ProcessTree tree(lineage.root, {.metrics = metric_set({kProcesses}), .scans_host = scans_host});
    for (int reading = 0; reading < 2; reading++) {
      Row row;
      KeyedRows no_children;
      REQUIRE(tree.read(row, no_children) == 0);
      CHECK(row[kProcesses] == 4);
      CHECK(std::isnan(row[kReadBytes]));
    }
  }
}
