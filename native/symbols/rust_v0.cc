#include <algorithm>
#include <charconv>
#include <cstdio>
#include <utility>

#include "symbols/rust_names.h"

namespace isometer {
namespace {

constexpr int kMostDepth = 200;

// By letter, from `a`.
constexpr const char* kBasicTypes[26] = {
    "i8",   "bool", "char", "f64",   "str",   "f32", nullptr, "u8", "isize", "usize", nullptr, "i32", "u32",
    "i128", "u128", "_",    nullptr, nullptr, "i16", "u16",   "()", "...",   nullptr, "i64",   "u64", "!"};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_lower(char c) { return c >= 'a' && c <= 'z'; }
bool is_upper(char c) { return c >= 'A' && c <= 'Z'; }

// RFC 3492, with `_` in place of `-`.
std::optional<std::string> decode_punycode(std::string_view text) {
  if (text.size() > 1024) return {};
  size_t delimiter = text.rfind('_');
  std::u32string points(text.begin(), text.begin() + (delimiter == text.npos ? 0 : delimiter));
  text.remove_prefix(delimiter + 1);
  uint64_t point = 128, position = 0, bias = 72, damping = 700;
  while (!text.empty()) {
    uint64_t delta = 0;
    for (uint64_t weight = 1, k = 36;; k += 36) {
      if (text.empty() || !(is_lower(text[0]) || is_digit(text[0])) || weight > UINT32_MAX) return {};
      uint64_t digit = is_lower(text[0]) ? text[0] - 'a' : text[0] - '0' + 26;
      text.remove_prefix(1);
      delta += digit * weight;
      uint64_t threshold = std::clamp(k, bias + 1, bias + 26) - bias;
      if (digit < threshold) break;
      weight *= 36 - threshold;
    }
    uint64_t count = points.size() + 1;
    point += (position + delta) / count;
    position = (position + delta) % count;
    points.insert(position++, 1, std::min<uint64_t>(point, UINT32_MAX));

    delta /= std::exchange(damping, 2);
    delta += delta / count;
    for (bias = 0; delta > 455; bias += 36) delta /= 35;
    bias += 36 * delta / (delta + 38);
  }
  std::string decoded;
  for (char32_t each : points) {
    if (!append_utf8(decoded, each)) return {};
  }
  return decoded;
}

// Writes the name as it parses it, with a method for each rule of the grammar. After an error the input looks
// empty, so every rule returns at once.
class Demangler {
 public:
  // `text` follows `_R`.
  Demangler(std::string_view text, size_t most_bytes) : text_(text), bytes_left_(most_bytes) {}

  std::optional<std::string> take_name(std::string_view& rest) {
    path(kInValue);
    // The crate that instantiated the function.
    if (is_upper(peek())) silently([&] { path(kInValue); });
    if (has_failed_ || (at_ < text_.size() && text_[at_] != '.')) return {};
    rest = text_.substr(at_);
    return name_;
  }

 private:
  // Generic arguments are written `f::<T>` in a value, and `Vec<T>` in a type.
  enum Place { kInValue, kInType };

  // Guards a rule that recurses. Each use costs a byte, so that the time is bounded even if nothing is
  // written.
  struct Nesting {
    explicit Nesting(Demangler& demangler) : owner(demangler) {
      owner.spend(1);
      owner.require(++owner.depth_ <= kMostDepth);
    }
    ~Nesting() { owner.depth_--; }
    Demangler& owner;
  };

  void require(bool condition) { has_failed_ |= !condition; }
  void spend(size_t bytes) {
    require(bytes <= bytes_left_);
    bytes_left_ -= std::min(bytes, bytes_left_);
  }
  char peek() const { return has_failed_ || at_ >= text_.size() ? '\0' : text_[at_]; }
  char take() {
    char next = peek();
    require(next != '\0');
    at_ += next != '\0';
    return next;
  }
  bool skip(char tag) { return peek() == tag && take(); }
  void write(std::string_view text) {
    spend(text.size());
    if (!has_failed_) name_ += text;
  }

  template <typename Rule>
  void silently(Rule rule) {
    size_t length = name_.size();
    rule();
    name_.resize(length);
  }

  // Items up to an `E`. Returns their count.
  template <typename Rule>
  size_t list(std::string_view separator, Rule rule) {
    size_t count = 0;
    while (!has_failed_ && !skip('E')) {
      if (count++ > 0) write(separator);
      rule();
    }
    return count;
  }

  template <typename Rule>
  void tuple(Rule rule) {
    write("(");
    write(list(", ", rule) == 1 ? ",)" : ")");
  }

  // After a `B`: the same rule again, at an earlier place.
  template <typename Rule>
  void back_reference(Rule rule) {
    size_t tag_at = at_ - 1;
    uint64_t target = base_62();
    require(target < tag_at);
    if (has_failed_) return;
    size_t after = std::exchange(at_, target);
    rule();
    at_ = after;
  }

  uint64_t base_62() {
    if (skip('_')) return 0;
    uint64_t value = 0;
    while (!has_failed_ && !skip('_')) {
      char c = take();
      spend(1);
      require(is_digit(c) || is_lower(c) || is_upper(c));
      value = value * 62 + (is_digit(c) ? c - '0' : is_lower(c) ? c - 'a' + 10 : c - 'A' + 36);
    }
    return value + 1;
  }

  uint64_t optional_number(char tag) { return skip(tag) ? base_62() + 1 : 0; }

  std::string identifier() {
    bool is_punycode = skip('u');
    require(is_digit(peek()));
    size_t length = 0;
    if (!skip('0')) {
      while (is_digit(peek()) && length <= text_.size()) length = length * 10 + (take() - '0');
    }
    skip('_');
    require(length <= text_.size() - at_);
    if (has_failed_) return {};
    std::string_view bytes = text_.substr(std::exchange(at_, at_ + length), length);
    if (!is_punycode) return std::string(bytes);
    std::optional<std::string> decoded = decode_punycode(bytes);
    require(decoded.has_value());
    return decoded.value_or("");
  }

  void path(Place place) {
    if (open_path(place)) write(">");
  }

  // Returns true if the path ends in generic arguments, whose `>` is then left to the caller.
  bool open_path(Place place) {
    Nesting nesting(*this);
    bool is_open = false;
    switch (char tag = take()) {
      case 'C':
        optional_number('s');
        write(identifier());
        break;
      case 'N':
        nested_path(place);
        break;
      case 'M':
      case 'X':
        // Where the `impl` is.
        optional_number('s');
        silently([&] { path(kInType); });
        [[fallthrough]];
      case 'Y':
        write("<");
        type();
        if (tag != 'M') {
          write(" as ");
          path(kInType);
        }
        write(">");
        break;
      case 'I':
        path(place);
        write(place == kInValue ? "::<" : "<");
        list(", ", [&] { generic_argument(); });
        return true;
      case 'B':
        back_reference([&] { is_open = open_path(place); });
        break;
      default:
        require(false);
    }
    return is_open;
  }

  void nested_path(Place place) {
    char kind = take();
    require(is_lower(kind) || is_upper(kind));
    path(place);
    uint64_t number = optional_number('s');
    std::string name = identifier();
    if (is_upper(kind)) {
      write("::{");
      write(kind == 'C' ? "closure" : kind == 'S' ? "shim" : std::string_view(&kind, 1));
      if (!name.empty()) write(":");
      write(name + "#" + std::to_string(number) + "}");
    } else if (!name.empty()) {
      write("::");
      write(name);
    }
  }

  void generic_argument() {
    if (skip('L')) return lifetime(base_62());
    if (!skip('K')) return type();
    // As in the source, any constant but a literal is in braces.
    size_t start = name_.size();
    if (!constant() && !has_failed_) name_.insert(start, 1, '{').push_back('}');
  }

  // Lifetimes are counted from the innermost binder, and 0 is one that was erased.
  void lifetime(uint64_t index) {
    require(index <= bound_lifetimes_);
    uint64_t depth = bound_lifetimes_ - index;
    write(index == 0 || depth >= 26 ? "'_" : "'");
    if (index > 0) write(depth < 26 ? std::string(1, 'a' + depth) : std::to_string(depth));
  }

  template <typename Rule>
  void with_binder(Rule rule) {
    uint64_t count = optional_number('G'), outer = bound_lifetimes_;
    for (uint64_t index = 0; index < count && !has_failed_; index++) {
      write(index == 0 ? "for<" : ", ");
      bound_lifetimes_++;
      lifetime(1);
    }
    if (count > 0) write("> ");
    rule();
    bound_lifetimes_ = outer;
  }

  void type() {
    Nesting nesting(*this);
    if (std::string_view("CNMXYI").find(peek()) != std::string_view::npos) return path(kInType);
    switch (char tag = take()) {
      case 'R':
      case 'Q':
        write("&");
        if (uint64_t index = skip('L') ? base_62() : 0) {
          lifetime(index);
          write(" ");
        }
        if (tag == 'Q') write("mut ");
        return type();
      case 'P':
      case 'O':
        write(tag == 'P' ? "*const " : "*mut ");
        return type();
      case 'A':
      case 'S':
        write("[");
        type();
        if (tag == 'A') {
          write("; ");
          constant();
        }
        return write("]");
      case 'T':
        return tuple([&] { type(); });
      case 'F':
        return with_binder([&] { function_type(); });
      case 'D':
        return trait_object();
      case 'B':
        return back_reference([&] { type(); });
      default:
        require(is_lower(tag) && kBasicTypes[tag - 'a']);
        if (!has_failed_) write(kBasicTypes[tag - 'a']);
    }
  }

  void function_type() {
    if (skip('U')) write("unsafe ");
    if (skip('K')) {
      std::string abi = skip('C') ? "C" : identifier();
      std::replace(abi.begin(), abi.end(), '_', '-');
      write("extern \"");
      write(abi + "\" ");
    }
    write("fn(");
    list(", ", [&] { type(); });
    write(")");
    if (skip('u')) return;
    write(" -> ");
    type();
  }

  void trait_object() {
    write("dyn ");
    with_binder([&] { list(" + ", [&] { trait_with_bindings(); }); });
    require(skip('L'));
    if (uint64_t index = base_62()) {
      write(" + ");
      lifetime(index);
    }
  }

  // As in `Iterator<Item = u8>`.
  void trait_with_bindings() {
    bool is_open = open_path(kInType);
    while (skip('p')) {
      write(std::exchange(is_open, true) ? ", " : "<");
      write(identifier() + " = ");
      peek() == 'K' ? generic_argument() : type();
    }
    if (is_open) write(">");
  }

  // Returns whether it is a literal.
  bool constant() {
    Nesting nesting(*this);
    bool is_literal = false;
    auto each = [&] { constant(); };
    switch (char tag = take()) {
      case 'B':
        back_reference([&] { is_literal = constant(); });
        break;
      case 'R':
      case 'Q':
        is_literal = tag == 'R' && peek() == 'e';
        if (!is_literal) write(tag == 'R' ? "&" : "&mut ");
        constant();
        break;
      case 'A':
        write("[");
        list(", ", each);
        write("]");
        break;
      case 'T':
        tuple(each);
        break;
      case 'V':
        path(kInValue);
        fields();
        break;
      default:
        literal(tag);
        return true;
    }
    return is_literal;
  }

  void fields() {
    char tag = take();
    require(tag == 'U' || tag == 'T' || tag == 'S');
    if (tag == 'U') return;
    write(tag == 'T' ? "(" : " { ");
    list(", ", [&] {
      if (tag == 'S') {
        optional_number('s');
        write(identifier() + ": ");
      }
      constant();
    });
    write(tag == 'T' ? ")" : " }");
  }

  // `tag` is the letter of its type.
  void literal(char tag) {
    if (tag == 'p') return write("_");
    require(std::string_view("abcehijlmnostxy").find(tag) != std::string_view::npos);
    if (skip('n')) write("-");
    std::string digits;
    while (is_digit(peek()) || (peek() >= 'a' && peek() <= 'f')) digits += take();
    spend(digits.size());
    require(skip('_'));
    auto number = [&](size_t at, size_t count) {
      uint64_t value = 0;
      std::from_chars(digits.data() + at, digits.data() + std::min(at + count, digits.size()), value, 16);
      return value;
    };
    std::string text;
    if (tag == 'e') {
      for (size_t at = 0; at < digits.size(); at += 2) text += static_cast<char>(number(at, 2));
      quoted(text, '"');
    } else if (digits.size() > 16) {
      write("0x");
      write(digits);
    } else if (tag == 'c') {
      require(append_utf8(text, number(0, 16)));
      quoted(text, '\'');
    } else if (tag == 'b') {
      write(number(0, 16) ? "true" : "false");
    } else {
      write(std::to_string(number(0, 16)));
    }
  }

  void quoted(std::string_view text, char quote) {
    std::string result(1, quote);
    for (char c : text) {
      if (c == quote || c == '\\' || c == '\n' || c == '\r' || c == '\t') {
        result += {'\\', c == '\n' ? 'n' : c == '\r' ? 'r' : c == '\t' ? 't' : c};
      } else if (static_cast<uint8_t>(c) < ' ') {
        char escape[16];
        snprintf(escape, sizeof escape, "\\u{%x}", c);
        result += escape;
      } else {
        result += c;
      }
    }
    write(result + quote);
  }

  std::string_view text_;
  size_t at_ = 0;
  std::string name_;
  size_t bytes_left_;
  int depth_ = 0;
  uint64_t bound_lifetimes_ = 0;
  bool has_failed_ = false;
};

}  // namespace

std::optional<std::string> take_rust_v0_name(std::string_view& symbol, size_t most_bytes) {
  if (!symbol.starts_with("_R")) return {};
  return Demangler(symbol.substr(2), most_bytes).take_name(symbol);
}

}  // namespace isometer
