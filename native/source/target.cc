#include "source/target.h"

#include <algorithm>
#include <utility>

#include "reading/prefetch.h"

namespace isometer {

Target::Target(Sources sources, const RowLayout& layout)
    : is_slow_to_open_(std::ranges::any_of(sources, &Source::is_slow_to_open)),
      sources_(std::move(sources)),
      sample_(layout),
      status_{std::vector<Reason>(layout.columns + layout.families.size()), {}} {}

void Target::prefetch_lists() const {
  prefetch(sources_);
  prefetch(sample_.values);
}

void Target::prefetch_sources() const {
  for (const auto& source : sources_) prefetch(source.get(), Source::kHotBytes);
}

void Target::prefetch_for_read() const {
  for (const auto& source : sources_) source->prefetch_for_read();
}

void Target::read(CgroupRound* round) {
  std::ranges::fill(sample_.values, kAbsent);
  sample_.children.begin_reading();
  sample_.round = round;
  for (const auto& source : sources_) has_ended_ |= source->read(sample_) == Life::kEnded;
}

const TargetStatus* Target::take_news() {
  bool is_news = sample_.notes != status_.notes;
  if (is_news) status_.notes = sample_.notes;
  auto note = [&](size_t index, Reason absence) {
    is_news |= std::exchange(status_.absences[index], absence) != absence;
  };
  size_t index = 0;
  for (; index < sample_.values.size(); index++) {
    if (std::isnan(sample_.values[index])) note(index, sample_.absences[index]);
  }
  for (const KeyedRows::Table& table : sample_.children.tables()) {
    if (table.failure) note(index, table.failure);
    index++;
  }
  return is_news ? &status_ : nullptr;
}

}  // namespace isometer
