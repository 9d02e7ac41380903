#include "symbols/demangle.h"

#include <cxxabi.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <optional>
#include <vector>

#include "symbols/rust_names.h"

namespace isometer {
namespace {

constexpr size_t kMostDemangledBytes = 1 << 16;

// GCC's library refuses longer symbols too, since it recurses.
constexpr size_t kMostCxxSymbolBytes = 1024;

// The most that one call of the library is allowed to write, at worst.
constexpr double kMostExpandedBytes = 8 << 20;

std::optional<std::string> call_cxa_demangle(const std::string& symbol) {
  std::unique_ptr<char, void (*)(void*)> name(abi::__cxa_demangle(symbol.c_str(), nullptr, nullptr, nullptr),
                                              free);
  if (!name || std::string_view(name.get()).size() > kMostDemangledBytes) return {};
  return name.get();
}

// Where `symbol` has `letter`, at most two digits in base 36 and `_`: the digits of each.
std::vector<std::string_view> find_references(std::string_view symbol, char letter) {
  std::vector<std::string_view> references;
  for (size_t at = symbol.find(letter); at != symbol.npos; at = symbol.find(letter, at + 1)) {
    std::string_view rest = symbol.substr(at + 1, 3);
    size_t length = rest.find_first_not_of("0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (length == rest.npos || rest[length] != '_') continue;
    references.push_back(rest.substr(0, length));
    at += length;
  }
  return references;
}

// The library of GCC 11 and 12 loops forever if it fails to parse a qualified name in an expression, which
// begins `sr` and a length, and stops at a `C`, `D` or `U`.
bool may_hang_library([[maybe_unused]] std::string_view symbol) {
#if _GLIBCXX_RELEASE == 11 || _GLIBCXX_RELEASE == 12
  for (size_t at = symbol.find("sr"); at != symbol.npos; at = symbol.find("sr", at + 1)) {
    std::string_view rest = symbol.substr(at + 2);
    if (rest.find_first_of("0123456789") == 0 && rest.find_first_of("CDU") != rest.npos) return true;
  }
#endif
  return false;
}

// A substitution, such as `S4_`, repeats an earlier part of the symbol, and so can double the name. Nested
// templates can thus stand for terabytes, and the library cannot be stopped once it has begun. So a symbol
// with many is demangled in steps. The first has the later substitutions point at one of the first parts, and
// each step restores as many as the length so far makes safe.
std::optional<std::string> demangle_cxx(std::string_view symbol) {
  if (symbol.size() > kMostCxxSymbolBytes || may_hang_library(symbol)) return {};
  // Template parameters, such as `T_`, multiply too, once in each function that is nested by a `Z`.
  double functions = std::count(symbol.begin(), symbol.end(), 'Z');
  double bytes = symbol.size() * std::pow(1 + find_references(symbol, 'T').size() / functions, functions);
  std::vector<std::string_view> substitutions = find_references(symbol, 'S');
  for (size_t restored = 0; 2 * bytes <= kMostExpandedBytes;) {
    restored += std::log2(kMostExpandedBytes / bytes);
    std::string step(symbol);
    for (size_t index = restored; index < substitutions.size(); index++) {
      std::fill_n(step.begin() + (substitutions[index].data() - symbol.data()), substitutions[index].size(),
                  '0');
    }
    std::optional<std::string> name = call_cxa_demangle(step);
    if (!name || restored >= substitutions.size()) return name;
    bytes = std::max(name->size(), symbol.size());
  }
  return {};
}

// LLVM adds `.llvm.` and a hash to a local function that it shares between modules.
std::string without_llvm_hash(std::string_view symbol) {
  constexpr std::string_view kMark = ".llvm.";
  size_t start = symbol.find(kMark);
  if (start == 0 || start == symbol.npos) return std::string(symbol);
  size_t end = std::min(symbol.find('.', start + kMark.size()), symbol.size());
  std::string_view hash = symbol.substr(0, end).substr(start + kMark.size());
  if (hash.empty() || hash.find_first_not_of("0123456789") != hash.npos) return std::string(symbol);
  return std::string(symbol).erase(start, end - start);
}

}  // namespace

std::string demangle(std::string_view whole_symbol) {
  std::string symbol = without_llvm_hash(whole_symbol);
  std::string_view suffix = symbol;
  std::optional<std::string> name = take_rust_legacy_name(suffix);
  if (!name) name = take_rust_v0_name(suffix, kMostDemangledBytes);
  if (name && !name->empty()) return name->append(suffix);
  return symbol.starts_with("_Z") ? demangle_cxx(symbol).value_or(symbol) : symbol;
}

}  // namespace isometer
