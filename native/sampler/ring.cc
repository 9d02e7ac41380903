#include "sampler/ring.h"

#include <algorithm>
#include <utility>

namespace isometer {

void Ring::reserve(size_t rows) {
  if (rows <= capacity_) return;
  Ring larger(columns_);
  larger.capacity_ = rows;
  larger.headers_.reset(new RowHeader[rows]);
  larger.values_.reset(new double[rows * columns_]);
  for (size_t row = 0; row < size_; row++) larger.push(header(row), values(row));
  *this = std::move(larger);
}

int64_t Ring::drop_oldest_tick() {
  int64_t tick = header(0).tick;
  while (size_ > 0 && header(0).tick <= tick) {
    first_ = slot(1);
    size_--;
  }
  return tick;
}

void Ring::drop_rows_of(std::span<const uint32_t> targets) {
  size_t rows = std::exchange(size_, 0);
  for (size_t row = 0; row < rows; row++) {
    if (std::ranges::binary_search(targets, header(row).target)) continue;
    if (row == size_) {
      size_++;
    } else {
      push(header(row), values(row));
    }
  }
}

void Ring::push(RowHeader header, std::span<const double> values) {
  size_t at = slot(size_++);
  headers_[at] = header;
  std::ranges::copy(values, values_.get() + at * columns_);
}

}  // namespace isometer
