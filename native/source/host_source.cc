#include "host/file_systems.h"
#include "host/host_reader.h"
#include "source/file_sources.h"

namespace isometer {
namespace {

class HostSource : public Source {
 public:
  explicit HostSource(MetricColumns columns) : reader_(metrics_of(columns)), columns_(std::move(columns)) {}

  Life read(Sample& sample) override {
    if (sample.children.wants(Family::kFileSystem)) {
      file_systems_.read(sample.children);
      sample.waited_until_ns = now_ns();
    }
    Row row;
    reader_.read(row, sample.children);
    sample.fill(row, columns_);
    return Life::kContinues;
  }

 private:
  HostReader reader_;
  FileSystems file_systems_;
  MetricColumns columns_;
};

}  // namespace

std::unique_ptr<Source> make_host_source(MetricColumns columns) {
  return std::make_unique<HostSource>(std::move(columns));
}

}  // namespace isometer
