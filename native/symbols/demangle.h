#pragma once

#include <string>
#include <string_view>

namespace isometer {

// The name in the source of a C++ or Rust symbol. Any other symbol comes back as it is, and so does one that
// is malformed or would be longer than 64 KiB. The suffix of a compiler's copy of a function, such as `.cold`
// or `.isra.0`, is kept. Hashes, which change from build to build, are dropped.
std::string demangle(std::string_view symbol);

}  // namespace isometer
