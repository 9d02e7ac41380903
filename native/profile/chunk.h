#pragma once

#include <array>
#include <string>
#include <unordered_map>
#include <vector>

#include "profile/profiler.h"
#include "profile/tasks.h"

namespace isometer {

struct NamedFrame {
  FrameKind kind;
  std::string name;
  std::string file;
};

// Gathers samples, with each text, frame, thread and stack that they have once.
class Chunk {
 public:
  explicit Chunk(int64_t from_ns);

  // `frames` has the leaf first. If nobody has taken the chunk for so long that it is full, it counts a loss.
  void add(int64_t time_ns, uint64_t weight, const SampledProcess& process, pid_t tid,
           const std::string& thread_name, std::span<const NamedFrame> frames);

  // It has all the samples up to this time.
  void extend_to(int64_t time_ns) { facts.to_ns = std::max(facts.to_ns, time_ns); }

  ChunkView view() const;

  // All but the tables.
  ChunkView facts;

 private:
  uint32_t text(const std::string& words);

  // The index of a row, which is added if it is new.
  template <size_t kWidth>
  class Table {
   public:
    uint32_t index_of(const std::array<uint32_t, kWidth>& row) {
      auto [place, is_new] = indexes_.try_emplace(row, indexes_.size());
      if (is_new) numbers.insert(numbers.end(), row.begin(), row.end());
      return place->second;
    }

    std::vector<double> numbers;

   private:
    struct Hash {
      size_t operator()(const std::array<uint32_t, kWidth>& row) const {
        return std::hash<std::string_view>()({reinterpret_cast<const char*>(row.data()), sizeof row});
      }
    };
    std::unordered_map<std::array<uint32_t, kWidth>, uint32_t, Hash> indexes_;
  };

  std::unordered_map<std::string, uint32_t> text_indexes_;
  std::string texts_;
  Table<3> frames_;
  Table<6> threads_;
  Table<2> stacks_;
  std::vector<double> samples_;
};

}  // namespace isometer
