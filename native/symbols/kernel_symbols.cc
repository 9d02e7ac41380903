#include "symbols/kernel_symbols.h"

#include <fcntl.h>

#include <algorithm>
#include <cerrno>
#include <charconv>

#include "reading/text.h"
#include "symbols/demangle.h"

namespace isometer {
namespace {

// The smallest page. A module's code has its pages to itself.
constexpr uint64_t kPageBytes = 4096;

// Two functions of a module that are further apart than this are in separate allocations.
constexpr uint64_t kMostFunctionBytes = 1 << 16;

constexpr size_t kMostKnownAddresses = 1 << 15;

// The length of what the kernel generates is not listed, and unlisted code, such as seccomp filters, shares
// its pages. So no address can be said to be in it.
bool is_generated(std::string_view module) { return module == "[bpf]" || module.starts_with("[__builtin__"); }

// The padding before a function, where its type may be checked, counts as the function.
std::string_view without_padding(std::string_view name) {
  return name.substr(name.starts_with("__pfx_") || name.starts_with("__cfi_") ? 6 : 0);
}

}  // namespace

KernelSymbols KernelSymbols::read() {
  return KernelSymbols(UniqueFd(open("/proc/kallsyms", O_RDONLY | O_CLOEXEC)), KernelLookup::open());
}

KernelSymbols::KernelSymbols(UniqueFd kallsyms, std::unique_ptr<KernelLookup> lookup)
    : lookup_(std::move(lookup)), file_(std::move(kallsyms)) {
  while (file_ && core_.empty() && !is_core_whole_) read_more();
  if (core_.empty()) file_.reset();
}

void KernelSymbols::read_more() {
  char buffer[4096];
  ssize_t length = TEMP_FAILURE_RETRY(::read(file_.get(), buffer, sizeof buffer));
  if (length <= 0) {
    file_.reset();
    std::stable_sort(modules_.begin(), modules_.end(),
                     [](const Symbol& a, const Symbol& b) { return a.start < b.start; });
    return;
  }
  unparsed_.append(buffer, length);
  size_t whole_lines = unparsed_.rfind('\n') + 1;
  for (std::string_view text(unparsed_.data(), whole_lines); !text.empty();) add_line(take_line(text));
  unparsed_.erase(0, whole_lines);
}

// A line is `ADDRESS TYPE NAME`, and for a module a tab and `[MODULE]`.
void KernelSymbols::add_line(std::string_view line) {
  uint64_t start = 0;
  auto [after, error] = std::from_chars(line.data(), line.data() + line.size(), start, 16);
  line.remove_prefix(after - line.data());
  if (error != std::errc() || line.size() < 4) return;
  bool is_text = std::string_view("tTwW").find(line[1]) != line.npos;
  std::string_view name = line.substr(3, line.find('\t', 3) - 3);
  std::string_view module = line.substr(std::min(name.size() + 4, line.size()));
  // These are arm64's mapping symbols, and an assembler's local labels.
  if (name.starts_with('$') || name.starts_with(".L")) return;
  name = without_padding(name);

  if (!module.empty()) {
    is_core_whole_ = true;
    if (module != module_) module_count_++;
    module_ = module;
    modules_.push_back(make_symbol(start, is_text && !is_generated(module) ? name : ""));
  } else if (is_core_whole_ || (core_.empty() && !is_text)) {
    return;
  } else if (start == 0) {
    is_core_whole_ = true;
  } else if (name == "_etext" || name == "_sinittext") {
    // What follows is data, and code that was freed after booting.
    is_core_whole_ = true;
    if (!core_.empty() && start >= core_.back().start) core_.push_back(make_symbol(start, ""));
  } else if (core_.empty() || (start > core_.back().start && name != text_of(core_.back()))) {
    // Of the names of one address, the kernel lists first the one that it prints itself.
    core_.push_back(make_symbol(start, is_text ? name : ""));
  }
}

KernelSymbols::Symbol KernelSymbols::make_symbol(uint64_t start, std::string_view name) {
  Symbol symbol{start, static_cast<uint32_t>(names_.size()), static_cast<uint16_t>(name.size()),
                module_count_};
  names_ += name;
  return symbol;
}

std::string_view KernelSymbols::text_of(const Symbol& symbol) const {
  return std::string_view(names_).substr(symbol.name, symbol.length);
}

const KernelSymbols::Symbol* KernelSymbols::find_in_core(uint64_t address) {
  while (file_ && !is_core_whole_ && core_.back().start <= address) read_more();
  auto next = std::partition_point(core_.begin(), core_.end(),
                                   [&](const Symbol& symbol) { return symbol.start <= address; });
  return next == core_.begin() || next == core_.end() ? nullptr : &next[-1];
}

const KernelSymbols::Symbol* KernelSymbols::find_in_modules(uint64_t address) {
  while (file_) read_more();
  auto next = std::partition_point(modules_.begin(), modules_.end(),
                                   [&](const Symbol& symbol) { return symbol.start <= address; });
  if (next == modules_.begin()) return nullptr;
  const Symbol& symbol = next[-1];
  // The end of a module's last function is not listed, so it is known to hold only the rest of its page.
  bool is_last = next == modules_.end() || next->module != symbol.module || next->length == 0 ||
                 next->start - symbol.start > kMostFunctionBytes;
  return is_last && address / kPageBytes != symbol.start / kPageBytes ? nullptr : &symbol;
}

std::string_view KernelSymbols::listed_at(uint64_t address) {
  const Symbol* symbol = find_in_core(address);
  if (!symbol) symbol = find_in_modules(address);
  return symbol ? text_of(*symbol) : "";
}

std::string_view KernelSymbols::name_at(uint64_t address) {
  if (!has_addresses()) return {};
  if (auto found = known_.find(address); found != known_.end()) return found->second;
  if (known_.size() >= kMostKnownAddresses) known_.clear();
  std::optional<std::string_view> asked = lookup_ ? lookup_->symbol_at(address) : std::nullopt;
  std::string_view symbol = asked ? without_padding(*asked) : listed_at(address);
  return known_[address] = *demangled_.insert(demangle(symbol)).first;
}

}  // namespace isometer
