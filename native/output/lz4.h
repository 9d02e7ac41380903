// Writes the LZ4 frames that lib/recording/lz4.ts reads. A recorder compresses too little for V8 to optimize
// the loop, and so would spend a quarter of its time there.
#pragma once

#include <cstdint>
#include <span>

namespace isometer {

// The most room that a frame of so many bytes takes.
constexpr size_t lz4_frame_bound(size_t bytes) { return bytes + (bytes + 127) / 128 + 32; }

// `output` must have that room. Matches are sought at each `step` bytes. Returns the frame's end.
uint8_t* write_lz4_frame(std::span<const uint8_t> input, size_t step, uint8_t* output);

}  // namespace isometer
