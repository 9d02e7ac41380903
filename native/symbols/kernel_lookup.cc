#include "symbols/kernel_lookup.h"

#include "trace/bpf/calls.h"
#include "trace/bpf/instructions.h"

namespace isometer {
namespace {

// A symbol has at most 512 bytes, and the name of its module follows.
constexpr int32_t kTextBytes = 1024;

// uint64_t address = context->arguments[0]; return bpf_snprintf(output, kTextBytes, "%ps", &address, 8).
UniqueFd load_printer(int output) {
  using namespace bpf;
  constexpr int32_t kSnprintf = 165;
  UniqueFd format = create_constant("isometer_format", "%ps");
  const bpf::Instruction code[] = {{kLoad, 1, 1, 0, 0},
                                   {kStore, kFramePointer, 1, -8, 0},
                                   {kLoadConstant, 1, kMapValue, 0, output},
                                   {},
                                   {kSet, 2, 0, 0, kTextBytes},
                                   {kLoadConstant, 3, kMapValue, 0, format.get()},
                                   {},
                                   {kCopy, 4, kFramePointer, 0, 0},
                                   {kAdd, 4, 0, 0, -8},
                                   {kSet, 5, 0, 0, 8},
                                   {kCall, 0, kHelper, 0, kSnprintf},
                                   {kExit, 0, 0, 0, 0}};
  return load_program("isometer_names", std::as_bytes(std::span(code)));
}

}  // namespace

KernelLookup::KernelLookup()
    : output_(bpf::create_shared_value("isometer_symbol", kTextBytes)),
      text_(kTextBytes, PROT_READ, MAP_SHARED, output_.get()),
      program_(load_printer(output_.get())) {}

std::unique_ptr<KernelLookup> KernelLookup::open() try {
  return std::unique_ptr<KernelLookup>(new KernelLookup);
} catch (const SystemError&) {
  return nullptr;
}

std::optional<std::string_view> KernelLookup::symbol_at(uint64_t address) try {
  // It counts the final null byte.
  int32_t length = bpf::run_program(program_.get(), address);
  if (length <= 0 || length > kTextBytes) return std::nullopt;
  std::string_view text(text_.as<const char>(), length - 1);
  return text.starts_with("0x") ? "" : text.substr(0, text.find(' '));
} catch (const SystemError&) {
  return std::nullopt;
}

}  // namespace isometer
