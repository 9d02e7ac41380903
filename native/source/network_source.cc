#include "source/file_sources.h"

namespace isometer {
namespace {

class NetworkSource : public Source {
 public:
  NetworkSource(NetworkOwner owner, MetricColumns columns)
      : columns_(std::move(columns)), reader_(std::move(owner), !columns_.empty()) {}

  // Listing links waits for a lock that the kernel holds while any interface is changed.
  bool is_slow_to_open() const override { return !columns_.empty(); }

  Life read(Sample& sample) override {
    Row row;
    reader_.read(row, sample.children);
    sample.fill(row, columns_);
    return Life::kContinues;
  }

 private:
  MetricColumns columns_;
  NetworkReader reader_;
};

}  // namespace

std::unique_ptr<Source> make_network_source(NetworkOwner owner, MetricColumns columns) {
  return std::make_unique<NetworkSource>(std::move(owner), std::move(columns));
}

}  // namespace isometer
