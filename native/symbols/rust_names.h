#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace isometer {

// Each removes a mangled name from the start of `symbol`, and leaves any suffix. They give nothing for a
// symbol of another kind.

// The older scheme, which looks like C++'s but ends in a hash: `_ZN4core3fmt5write17h0123456789abcdefE`.
std::optional<std::string> take_rust_legacy_name(std::string_view& symbol);

// The scheme of "v0 Symbol Format" in the rustc book: `_RNvCs1234_4core5write`. It gives nothing for a name
// longer than `most_bytes`.
std::optional<std::string> take_rust_v0_name(std::string_view& symbol, size_t most_bytes);

// False if the number is not a Unicode scalar value.
bool append_utf8(std::string& text, uint64_t code_point);

}  // namespace isometer
