#pragma once

#include <memory>
#include <mutex>
#include <vector>

#include "source/source.h"

namespace isometer {

// Values that are read elsewhere and left for a sampler to pick up, so that it never waits for their reader.
class Postbox {
 public:
  // `reasons` has an entry for each value, which comes back as `Reason::posted` where that is kAbsent.
  void post(std::vector<double> values, std::vector<int> reasons, int64_t lifetime_ns);
  void collect(const std::vector<int>& columns, Sample& sample);

 private:
  std::mutex mutex_;
  std::vector<double> values_;
  std::vector<int> reasons_;
  int64_t expiry_ns_ = 0;
};

// The values go to `columns`, in order.
std::unique_ptr<Source> make_posted_source(std::shared_ptr<Postbox> postbox, std::vector<int> columns);

}  // namespace isometer
