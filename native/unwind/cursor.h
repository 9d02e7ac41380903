#pragma once

#include <cstdint>
#include <cstring>
#include <string_view>

namespace isometer {

// Reads DWARF's little-endian values from bytes that are not trusted. A read that cannot be done gives 0, and
// leaves the cursor failed and at its end.
class Cursor {
 public:
  // DW_EH_PE_*: how a pointer is stored, in the low four bits, and what it is relative to.
  enum Encoding : uint8_t {
    kAbsptr = 0x00,
    kUleb128 = 0x01,
    kUdata2 = 0x02,
    kUdata4 = 0x03,
    kUdata8 = 0x04,
    kSigned = 0x08,
    kSleb128 = 0x09,
    kSdata2 = 0x0a,
    kSdata4 = 0x0b,
    kSdata8 = 0x0c,
    kFormatMask = 0x0f,
    kPcrel = 0x10,
    kDatarel = 0x30,
    kAligned = 0x50,
    kBaseMask = 0x70,
  };

  // `address` is the ELF address of the first byte.
  explicit Cursor(std::string_view bytes = {}, uint64_t address = 0) : rest_(bytes), address_(address) {}

  bool has_failed() const { return has_failed_; }
  bool is_at_end() const { return rest_.empty(); }
  uint64_t address() const { return address_; }
  std::string_view rest() const { return rest_; }

  uint64_t fail() {
    has_failed_ = true;
    rest_ = {};
    return 0;
  }

  std::string_view take(uint64_t length) {
    if (length > rest_.size()) length = fail();
    std::string_view taken = rest_.substr(0, length);
    rest_.remove_prefix(length);
    address_ += length;
    return taken;
  }

  // A signed value is extended to 64 bits. All arithmetic on what is read is unsigned, and so may wrap.
  template <typename Integer>
  uint64_t fixed() {
    Integer value = 0;
    std::string_view bytes = take(sizeof value);
    if (!bytes.empty()) std::memcpy(&value, bytes.data(), sizeof value);
    return value;
  }

  uint8_t byte() { return fixed<uint8_t>(); }
  uint64_t uleb128() { return leb128(false); }
  uint64_t sleb128() { return leb128(true); }

  // A value in the encoding's format, with no base added.
  uint64_t encoded(uint8_t encoding) {
    if ((encoding & kBaseMask) == kAligned) take(-address_ % sizeof(uint64_t));
    switch (encoding & kFormatMask) {
      case kAbsptr:
      case kSigned:
      case kUdata8:
      case kSdata8:
        return fixed<uint64_t>();
      case kUleb128:
        return uleb128();
      case kUdata2:
        return fixed<uint16_t>();
      case kUdata4:
        return fixed<uint32_t>();
      case kSleb128:
        return sleb128();
      case kSdata2:
        return fixed<int16_t>();
      case kSdata4:
        return fixed<int32_t>();
      default:
        return fail();
    }
  }

  // The address of code. Neither architecture defines the other bases for one.
  uint64_t pointer(uint8_t encoding) {
    uint8_t relation = encoding & ~kFormatMask;
    if (relation != kAbsptr && relation != kPcrel && relation != kAligned) return fail();
    uint64_t base = relation == kPcrel ? address_ : 0;
    return base + encoded(encoding);
  }

 private:
  uint64_t leb128(bool is_signed) {
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
      uint8_t part = byte();
      value |= uint64_t{part & 0x7fu} << shift;
      if (part & 0x80) continue;
      return is_signed && (part & 0x40) ? value | ~uint64_t{0} << shift << 7 : value;
    }
    return fail();
  }

  std::string_view rest_;
  uint64_t address_;
  bool has_failed_ = false;
};

}  // namespace isometer
