#pragma once

#include <cstdint>
#include <memory>
#include <span>

namespace isometer {

struct RowHeader {
  double time_seconds;
  int64_t tick;
  uint32_t target;
};

// A bounded queue of rows that makes room by dropping its oldest tick. Memory is touched only as it fills.
class Ring {
 public:
  explicit Ring(size_t columns) : columns_(columns) {}

  static size_t row_bytes(size_t columns) { return sizeof(RowHeader) + columns * sizeof(double); }

  size_t size() const { return size_; }
  size_t capacity() const { return capacity_; }
  size_t columns() const { return columns_; }

  // Never shrinks, and keeps the rows that it holds.
  void reserve(size_t rows);

  // Removes the rows of the oldest tick, and returns that tick. It must not be empty.
  int64_t drop_oldest_tick();

  // It must not be full.
  void push(RowHeader header, std::span<const double> values);

  // Removes the rows of `targets`, which must be sorted.
  void drop_rows_of(std::span<const uint32_t> targets);

  void clear() { first_ = size_ = 0; }

  // Rows are numbered from the oldest.
  const RowHeader& header(size_t row) const { return headers_[slot(row)]; }
  std::span<const double> values(size_t row) const {
    return {values_.get() + slot(row) * columns_, columns_};
  }

 private:
  size_t slot(size_t row) const { return first_ + row < capacity_ ? first_ + row : first_ + row - capacity_; }

  size_t columns_;
  size_t capacity_ = 0;
  size_t first_ = 0;
  size_t size_ = 0;
  std::unique_ptr<RowHeader[]> headers_;
  std::unique_ptr<double[]> values_;
};

}  // namespace isometer
