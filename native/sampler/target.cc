#include "sampler/target.h"

#include <algorithm>

#include "reading/prefetch.h"

namespace isometer {

Target::Target(uint32_t id, Sources sources, size_t columns)
    : id_(id),
      is_slow_to_open_(std::ranges::any_of(sources, &Source::is_slow_to_open)),
      sources_(std::move(sources)),
      sample_(columns),
      published_{sample_.absences, {}} {}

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

void Target::read() {
  std::ranges::fill(sample_.values, kAbsent);
  for (const auto& source : sources_) has_ended_ |= source->read(sample_) == Life::kEnded;
}

void Target::publish(double time_seconds, int64_t tick, Outbox& outbox) {
  auto is_absent = [](double value) { return std::isnan(value); };
  if (has_ended_ && std::ranges::all_of(sample_.values, is_absent)) return;
  outbox.add_row({time_seconds, tick, id_}, sample_.values);

  bool is_news = sample_.notes != published_.notes;
  for (size_t column = 0; column < sample_.values.size(); column++) {
    if (!is_absent(sample_.values[column]) || sample_.absences[column] == published_.absences[column])
      continue;
    published_.absences[column] = sample_.absences[column];
    is_news = true;
  }
  if (!is_news) return;
  published_.notes = sample_.notes;
  outbox.set_status(id_, published_);
}

}  // namespace isometer
