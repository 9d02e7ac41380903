#include "source/posted_source.h"

#include "os/clock.h"

namespace isometer {
namespace {

class PostedSource : public Source {
 public:
  PostedSource(std::shared_ptr<Postbox> postbox, std::vector<int> columns)
      : postbox_(std::move(postbox)), columns_(std::move(columns)) {}

  Life read(Sample& sample) override {
    postbox_->collect(columns_, sample);
    return Life::kContinues;
  }

 private:
  std::shared_ptr<Postbox> postbox_;
  std::vector<int> columns_;
};

}  // namespace

void Postbox::post(std::vector<double> values, std::vector<int> reasons, int64_t lifetime_ns) {
  std::lock_guard lock(mutex_);
  values_ = std::move(values);
  reasons_ = std::move(reasons);
  reasons_.resize(values_.size());
  expiry_ns_ = now_ns() + lifetime_ns;
}

void Postbox::collect(const std::vector<int>& columns, Sample& sample) {
  std::lock_guard lock(mutex_);
  bool has_expired = now_ns() > expiry_ns_;
  for (size_t at = 0; at < columns.size(); at++) {
    Reason& absence = sample.absences[columns[at]];
    if (at >= values_.size()) {
      absence = Reason::kNothingPosted;
    } else if (std::isnan(values_[at])) {
      absence = Reason::kPosted;
      absence.posted = reasons_[at];
    } else if (has_expired) {
      absence = Reason::kPostExpired;
    } else {
      sample.values[columns[at]] = values_[at];
    }
  }
}

std::unique_ptr<Source> make_posted_source(std::shared_ptr<Postbox> postbox, std::vector<int> columns) {
  return std::make_unique<PostedSource>(std::move(postbox), std::move(columns));
}

}  // namespace isometer
