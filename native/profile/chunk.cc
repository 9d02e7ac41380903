#include "profile/chunk.h"

#include <algorithm>

namespace isometer {
namespace {

constexpr size_t kMostBytes = 16 << 20;

}  // namespace

Chunk::Chunk(int64_t from_ns) : facts{.from_ns = from_ns, .to_ns = from_ns} {}

uint32_t Chunk::text(const std::string& words) {
  auto [place, is_new] = text_indexes_.try_emplace(words, text_indexes_.size());
  if (is_new) texts_.append(words.c_str()).push_back('\0');
  return place->second;
}

void Chunk::add(int64_t time_ns, uint64_t weight, const SampledProcess& process, pid_t tid,
                const std::string& thread_name, std::span<const NamedFrame> frames) {
  extend_to(time_ns);
  if (texts_.size() + sizeof(double) * (stacks_.numbers.size() + samples_.size()) > kMostBytes) {
    facts.lost++;
    return;
  }
  // Stacks are numbered from 1 here, so that 0 is the caller of the outermost.
  uint32_t stack = 0;
  for (auto frame = frames.rbegin(); frame != frames.rend(); ++frame) {
    uint32_t leaf =
        frames_.index_of({static_cast<uint32_t>(frame->kind), text(frame->name), text(frame->file)});
    stack = stacks_.index_of({leaf, stack}) + 1;
  }
  uint32_t thread = threads_.index_of(
      {static_cast<uint32_t>(process.pid), static_cast<uint32_t>(tid),
       static_cast<uint32_t>(process.root_pid), text(process.name.empty() ? "[unknown]" : process.name),
       text(thread_name.empty() ? "[unknown]" : thread_name), text(process.cgroup)});
  // One that the kernel was still writing when the last were taken comes late, and is given their time.
  int64_t micros = (facts.to_ns - facts.from_ns) / 1000;
  samples_.insert(samples_.end(), {static_cast<double>(micros), stack - 1.0, static_cast<double>(thread),
                                   static_cast<double>(weight)});
}

ChunkView Chunk::view() const {
  ChunkView view = facts;
  view.texts = texts_;
  view.frames = frames_.numbers;
  view.threads = threads_.numbers;
  view.stacks = stacks_.numbers;
  view.samples = samples_;
  return view;
}

}  // namespace isometer
