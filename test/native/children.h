#pragma once

#include <stdexcept>
#include <string>

#include "reading/keyed_rows.h"

// The children of one family, with a column for every metric, by their names.
class Children {
 public:
  explicit Children(isometer::Family family) : rows_({{family, every_metric()}}) {}

  isometer::KeyedRows& next() {
    rows_.begin_reading();
    return rows_;
  }

  isometer::KeyedRows::Table& table() { return rows_.tables()[0]; }
  isometer::Reason failure() { return table().failure; }
  double value(const std::string& name, isometer::Metric metric) {
    return table().children[key(name)].values[metric];
  }

  uint64_t key(const std::string& name) {
    for (const auto& [number, child] : table().children) {
      if (child.is_listed && child.name == name) return number;
    }
    throw std::runtime_error("there is no child " + name);
  }

  std::string names() {
    std::string all;
    for (const auto& [number, child] : table().children) {
      if (child.is_listed) all += (all.empty() ? "" : " ") + child.name;
    }
    return all;
  }

 private:
  static std::vector<isometer::Metric> every_metric() {
    std::vector<isometer::Metric> metrics;
    for (int metric = 0; metric < isometer::kMetricCount; metric++)
      metrics.push_back(isometer::Metric(metric));
    return metrics;
  }

  isometer::KeyedRows rows_;
};
