#pragma once

#include <sys/types.h>

#include <map>
#include <string>
#include <vector>

#include "reading/metrics.h"

namespace isometer {

// The metrics that each child of one family has, in the order of their columns.
struct FamilyColumns {
  Family family;
  std::vector<Metric> metrics;
  // Those for which gVisor gives invented numbers. They are absent, and if that is all, there are no
  // children.
  MetricSet placeholders = {};
};

// The children of one target, such as its CPUs or its threads, with the latest row of each. At every reading,
// a reader adds each child that exists. One that it leaves out has ended.
class KeyedRows {
 public:
  struct Child {
    std::string name;
    pid_t pid = 0;
    std::vector<double> values;
    // Why each column was last absent.
    std::vector<Reason> absences;
    // Whether the latest reading added it.
    bool is_listed = false;
    // Set when it begins, or its name or a reason changes. Whoever passes that on clears it.
    bool has_news = true;
    // The sampler's number for it, or 0 if no row of it has been published.
    uint32_t number = 0;
  };

  struct Table : FamilyColumns {
    std::map<uint64_t, Child> children;
    // Why the latest reading could not list them. They do not end for that.
    Reason failure;
  };

  explicit KeyedRows(const std::vector<FamilyColumns>& families = {});

  bool wants(Family family) const;
  bool knows(Family family, uint64_t key) const;

  // `key` tells a child from all others of its family, past ones included. An empty name keeps the last one.
  // Both do nothing for a family that is not wanted.
  void add(Family family, uint64_t key, std::string_view name, const Row& row, pid_t pid = 0);
  void fail(Family family, Reason reason);

  void begin_reading();
  std::vector<Table>& tables() { return tables_; }

 private:
  std::vector<Table> tables_;
};

}  // namespace isometer
