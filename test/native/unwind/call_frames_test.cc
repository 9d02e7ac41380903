#include <doctest/doctest.h>

#include "made_up_code.h"
#include "unwind/expression.h"

using namespace isometer;

namespace {

using Addresses = std::vector<uint64_t>;
constexpr uint64_t kCode = MadeUpFile::kCode, kCodeBytes = MadeUpFile::kCodeBytes;
constexpr uint64_t kGenerated = MadeUpProcess::kGenerated, kStack = MadeUpProcess::kStack;

// Which word of the stack is taken for the return address, or -1.
int return_slot(const MadeUpFile& file, uint64_t offset = 0) {
  MadeUpProcess process(file);
  Addresses stack;
  for (uint64_t slot = 0; slot < 16; slot++) stack.push_back(kGenerated + slot + 1);
  process.sample(kCode + offset, stack);
  return process.addresses.size() > 1 ? process.addresses[1] - kGenerated : -1;
}

std::optional<uint64_t> value_of(std::initializer_list<unsigned> expression) {
  Registers registers;
  registers.set(1, kStack);
  const uint64_t words[] = {0x1122334455667788, 5};
  return evaluate_expression(bytes(expression), {}, registers, {kStack, std::as_bytes(std::span(words))})
      .value;
}

}  // namespace

TEST_CASE("CallFrames finds a function in each encoding of its address, with a header or without") {
  uint64_t distance = kCode - MadeUpFile().fde_head_address();
  const std::pair<char, std::string> encodings[] = {
      {0x00, bytes_of(kCode) + bytes_of(kCodeBytes)},
      {0x01, bytes({0x80, 4, 0x80, 2})},
      {0x02, bytes({0, 2, 0, 1})},
      {0x04, bytes_of(kCode) + bytes_of(kCodeBytes)},
      {0x19, bytes({unsigned(distance | 0x80), unsigned(distance >> 7 & 0x7f), 0x80, 2})},
      {0x1a, bytes_of<int16_t>(distance) + bytes({0, 1})},
      {0x1b, bytes_of<int32_t>(distance) + bytes({0, 1, 0, 0})},
      {0x1c, bytes_of(distance) + bytes_of(kCodeBytes)},
      {0x50, std::string(distance % 8, '\0') + bytes_of(kCode) + bytes_of(kCodeBytes)}};
  for (const auto& [encoding, range] : encodings) {
    for (bool has_header : {true, false}) {
      MadeUpFile file{.fde_head = range + '\0', .has_header = has_header};
      file.cie_head.back() = encoding;
      MadeUpProcess process(file);
      int shown = encoding;
      CAPTURE(shown);
      CHECK(process.frames.function_start(kCode) == kCode);
      CHECK(process.frames.function_start(kCode + kCodeBytes - 1) == kCode);
      CHECK(!process.frames.function_start(kCode - 1));
      CHECK(!process.frames.function_start(kCode + kCodeBytes));
    }
  }
}

TEST_CASE("CallFrames reads each version and augmentation of a CIE") {
  std::string range = MadeUpFile().fde_head.substr(0, 8);
  CHECK(return_slot({.cie_head = bytes({1, 'z', 'P', 'L', 'R', 'B', 0, 1, 0x78, kReturnAddress, 7, 0x9b, 9, 9,
                                        9, 9, 0x1b, 0x03}),
                     .fde_head = range + bytes({4, 0x0e, 32, 0x0e, 32})}) == 1);
  CHECK(return_slot({.cie_head = bytes({3, 0, 1, 0x78, 0x80 | kReturnAddress, 0}),
                     .fde_head = bytes_of(kCode) + bytes_of(kCodeBytes)}) == 1);
  CHECK(return_slot({.cie_head = bytes({4, 'z', 'R', 0, 8, 0, 1, 0x78, kReturnAddress, 1, 0x03})}) == 1);
  CHECK(return_slot({.cie_head = bytes({1, 'z', '?', 'R', 0, 1, 0x78, kReturnAddress, 1, 0x03})}) == -1);
}

TEST_CASE("call frame instructions give each address its own row") {
  // Each moves on by one byte, and leaves the return address in that word of the stack.
  const std::pair<std::string, int> rows[] = {
      {"", 1},
      {bytes({0x41, 0x0e, 32}), 3},                            // def_cfa_offset
      {bytes({0x02, 1, 0x0a, 0x13, 0x7a}), 5},                 // remember_state, def_cfa_offset_sf
      {bytes({0x03, 1, 0, 0x11, kReturnAddress, 2}), 4},       // offset_extended_sf
      {bytes({0x04, 1, 0, 0, 0, 0x0b}), 3},                    // restore_state
      {bytes({0x41, 0x2f, kReturnAddress, 1, 0x2e, 9}), 5},    // negative_offset_extended, args_size
      {bytes({0x41, 0xc0 | kReturnAddress, 0x05, 99, 1}), 3},  // restore, and a vector register
      {bytes({0x01, 7, 2, 0, 0, 0x0f, 2, 0x70 + kStackPointer, 56}), 6},  // set_loc, def_cfa_expression
      {bytes({0x41, 0x10, kReturnAddress, 2, 0x23, 8}), 8},               // expression
      {bytes({0x41, 0x0d, kStackPointer}), 5},                            // def_cfa_register
      {bytes({0x41, 0x0b}), -1},  // restore_state, with none remembered
  };
  MadeUpFile file;
  for (const auto& row : rows) file.instructions += row.first;
  for (uint64_t offset = 0; offset < std::size(rows); offset++) {
    CHECK(return_slot(file, offset) == rows[offset].second);
  }
}

#if defined(__x86_64__)
TEST_CASE("code with no CFI is followed to its return, past a tail call that moves the return address") {
  auto slot_of = [](const std::string& code) { return return_slot({.code = code, .fde_head = {}}); };
  std::string add_16_and_return = bytes({0x48, 0x83, 0xc4, 16, 0xc3});
  CHECK(slot_of(add_16_and_return) == 2);
  // je over: push %rdx; push %rcx; push %rbp; mov %rsp, %rbp
  CHECK(slot_of(bytes({0x74, 6, 0x52, 0x51, 0x55, 0x48, 0x89, 0xe5}) + add_16_and_return) == 2);
  // After `and $-16, %rsp` or a call, the return tells nothing.
  CHECK(slot_of(bytes({0x48, 0x83, 0xe4, 0xf0}) + add_16_and_return) == -1);
  CHECK(slot_of(bytes({0xff, 0xd0}) + add_16_and_return) == -1);
}

TEST_CASE("a CFA that is kept below the stack pointer, as in OpenSSL, is found from its second copy") {
  MadeUpProcess process(
      MadeUpFile{.instructions = bytes({0x0f, 5, 0x77, 0x78, 0x06, 0x23, 8, 0x48, 0x07, kReturnAddress})});
  // A pointer to data, a stale return address, the copy, the data, a saved register and the return address.
  CHECK(process.sample(kCode, {kStack + 24, kCode + 2, kStack + 40, 7, 0, kCode + 9}) == StackEnd::kWhole);
  CHECK(process.addresses == Addresses{kCode, kCode + 8});
  CHECK(process.sample(kCode, {kStack + 24, kCode + 2, 0, 7, 0, kCode + 9}) == StackEnd::kBroken);
}
#endif

TEST_CASE("DWARF expressions have their values") {
  CHECK(value_of({0x71, 8, 0x06}) == 5u);                                 // breg1, deref
  CHECK(value_of({0x92, 1, 1, 0x94, 2}) == 0x6677u);                      // bregx, deref_size
  CHECK(value_of({0x09, 0xf9, 0x32, 0x1b}) == uint64_t(-3));              // -7 / 2
  CHECK(value_of({0x11, 0x78, 0x31, 0x26, 0x19}) == 4u);                  // abs(-8 >> 1)
  CHECK(value_of({0x09, 0xff, 0x30, 0x2d}) == 1u);                        // -1 < 0
  CHECK(value_of({0x31, 0x32, 0x34, 0x17, 0x1c, 0x1e}) == uint64_t(-4));  // rot leaves 4 1 2
  CHECK(value_of({0x39, 0x32, 0x14, 0x16, 0x1d, 0x22}) == 10u);           // over, swap: 9 + 9 % 2
  CHECK(value_of({0x35, 0x31, 0x28, 1, 0, 0x36}) == 5u);                  // bra
  CHECK(value_of({0x35, 0x30, 0x28, 1, 0, 0x36}) == 6u);
}

TEST_CASE("a DWARF expression has no value if it is unsound") {
  CHECK(!value_of({}));
  CHECK(!value_of({0x31, 0x22}));              // Too few operands
  CHECK(!value_of({0x31, 0x30, 0x1b}));        // Division by zero
  CHECK(!value_of({0x72, 0}));                 // A register that is not known
  CHECK(!value_of({0x71, 9, 0x06}));           // Beyond the copy of the stack
  CHECK(!value_of({0x31, 0x2f, 0xfd, 0xff}));  // An endless loop
}

TEST_CASE("a stack is whole only where the return address is undefined") {
  MadeUpProcess process(MadeUpFile{.instructions = bytes({0x48, 0x07, kReturnAddress})});
  CHECK(process.sample(kCode, {0, kCode + 9}) == StackEnd::kWhole);
  CHECK(process.addresses == Addresses{kCode, kCode + 8});
  // A call is looked up by its last byte. A null return address or frame pointer may be chance.
  CHECK(process.sample(kCode, {0, kCode + 8, 0, 0}) == StackEnd::kBroken);
  CHECK(process.addresses == Addresses{kCode, kCode + 7});
  CHECK(process.sample(kGenerated, {1, 0, kGenerated + 9}, kStack + 8) == StackEnd::kBroken);
  CHECK(process.addresses == Addresses{kGenerated, kGenerated + 8});
  CHECK(process.sample(MadeUpProcess::kCodeEnd, {0, kCode + 9}, kStack) == StackEnd::kBroken);
}

TEST_CASE("a stack that ends early is cut only if the copy was full, and the rest is just beyond it") {
  MadeUpProcess process(MadeUpFile{});
  CHECK(process.sample(kCode, {0, kCode + 1}, 0, true) == StackEnd::kCut);
  CHECK(process.sample(kCode, {0, kCode + 1}, 0, false) == StackEnd::kBroken);
  CHECK(process.sample(kCode, {0, 0}, 0, true) == StackEnd::kBroken);
  CHECK(process.sample(kGenerated, {0, 0}, kStack + 4096, true) == StackEnd::kCut);
  CHECK(process.sample(kGenerated, {0, 0}, uint64_t{1} << 40, true) == StackEnd::kBroken);
}

TEST_CASE("a stack that leads back to itself is broken") {
  MadeUpProcess process(MadeUpFile{.instructions = bytes({0x0e, 0, 0x80 | kReturnAddress, 0})});
  CHECK(process.sample(kCode, {kCode + 1}) == StackEnd::kBroken);
  CHECK(process.addresses.size() == 2);
  CHECK(process.sample(kGenerated, {1, kStack + 8, kGenerated + 1}, kStack + 8) == StackEnd::kBroken);
  CHECK(process.addresses.size() == 2);
}
