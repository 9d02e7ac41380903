#pragma once

#include <cstddef>
#include <vector>

namespace isometer {

// A sampler wakes to cold caches, and waits for memory more than it computes. What it asks for ahead of a
// system call arrives during it.
inline void prefetch(const void* start, size_t bytes) {
  constexpr size_t kLineBytes = 64;
  const char* first = static_cast<const char*>(start);
  for (size_t offset = 0; offset < bytes; offset += kLineBytes) __builtin_prefetch(first + offset);
  if (bytes > 0) __builtin_prefetch(first + bytes - 1);
  // Otherwise GCC takes this for a function without effect, and removes the calls to it.
  asm volatile("");
}

template <typename Item>
void prefetch(const std::vector<Item>& items) {
  prefetch(items.data(), items.size() * sizeof(Item));
}

}  // namespace isometer
