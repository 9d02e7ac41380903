#include "output/lz4.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace isometer {
namespace {

using Block = std::span<const uint8_t>;

// The magic number, "independent blocks of up to 64 KiB, with no checksums", and the checksum of that.
constexpr uint8_t kFrameHeader[] = {0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82};
constexpr size_t kBlockBytes = 1 << 16, kSizeBytes = 4, kShortestMatch = 4;
// A block's last bytes are literals, and its last match begins some way before its end.
constexpr size_t kLastLiterals = 5, kLastMatchMargin = 12;
// A length that is at least this goes on in further bytes.
constexpr size_t kLong = 15;
constexpr int kHashBits = 12;
// In a block's size, it marks one that is stored as it is.
constexpr uint32_t kStored = 1u << 31;

uint32_t word_at(Block block, size_t at) {
  uint32_t word;
  std::memcpy(&word, &block[at], sizeof word);
  return word;
}

uint8_t* write_integer(uint8_t* out, uint32_t value, size_t bytes) {
  for (; bytes > 0; bytes--, value >>= 8) *out++ = value;
  return out;
}

uint8_t* write_length(uint8_t* out, size_t length) {
  for (int left = static_cast<int>(length - kLong); left >= 0; left -= 255) *out++ = std::min(left, 255);
  return out;
}

// Writes the token of a sequence, and its literals.
uint8_t* write_literals(uint8_t* out, Block literals, size_t match_length) {
  *out = std::min(literals.size(), kLong) << 4 | std::min(match_length, kLong);
  return std::ranges::copy(literals, write_length(out + 1, literals.size())).out;
}

uint8_t* write_block(Block block, size_t step, uint8_t* out) {
  // By a hash of eight bytes: where in the block they were last seen.
  uint16_t last_seen[1 << kHashBits] = {};
  size_t written = 0;
  for (size_t at = step; at + kLastMatchMargin <= block.size();) {
    uint32_t word = word_at(block, at), mixed = (word * 0x85ebca6b) ^ word_at(block, at + 4);
    uint16_t& seen = last_seen[(mixed ^ mixed >> 15) * 0x9e3779b1 >> (32 - kHashBits)];
    size_t earlier = std::exchange(seen, at);
    // A number that is new often shares half its bytes with the one before.
    if (word_at(block, earlier) != word) earlier = at - std::min<size_t>(at, 8);
    if (word_at(block, earlier) != word) {
      at += step;
      continue;
    }
    size_t distance = at - earlier, end = at + kShortestMatch;
    while (end + kLastLiterals < block.size() && block[end] == block[end - distance]) end++;
    while (at > written && at > distance && block[at - 1] == block[at - 1 - distance]) at--;

    size_t length = end - at - kShortestMatch;
    out = write_literals(out, block.subspan(written, at - written), length);
    out = write_length(write_integer(out, distance, 2), length);
    written = end;
    at = (end + step - 1) / step * step;
  }
  return write_literals(out, block.subspan(written), 0);
}

}  // namespace

uint8_t* write_lz4_frame(Block input, size_t step, uint8_t* out) {
  out = std::ranges::copy(kFrameHeader, out).out;
  for (size_t from = 0; from < input.size(); from += kBlockBytes) {
    Block block = input.subspan(from, std::min(kBlockBytes, input.size() - from));
    size_t size = write_block(block, step, out + kSizeBytes) - out - kSizeBytes;
    if (size < block.size()) {
      out = write_integer(out, size, kSizeBytes) + size;
    } else {
      out = std::ranges::copy(block, write_integer(out, kStored | block.size(), kSizeBytes)).out;
    }
  }
  return write_integer(out, 0, kSizeBytes);
}

}  // namespace isometer
