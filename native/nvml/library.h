#pragma once

#include <stdexcept>
#include <string>

#include "nvml/abi.h"

namespace isometer::nvml {

// What a call returned. It is true if the call succeeded.
struct Status {
  const char* call = "";
  Code code = kSuccess;

  explicit operator bool() const { return code == kSuccess; }
  // The driver lacks this version of the call, so an older one is worth a try.
  bool is_too_new() const { return code == kFunctionNotFound || code == kArgumentVersionMismatch; }
};

template <typename Value>
struct Result {
  Status status;
  Value value{};
};

template <typename Signature>
struct Function;

template <typename... Parameters>
struct Function<Code(Parameters...)> {
  const char* name;
  Code (*address)(Parameters...) = nullptr;

  Status operator()(Parameters... arguments) const {
    return {name, address ? address(arguments...) : kFunctionNotFound};
  }
};

// NVML's functions. Any of them can block for ever.
struct Library {
#define ISOMETER_NVML_MEMBER(name, ...) Function<Code(__VA_ARGS__)> name{#name};
  ISOMETER_NVML_FUNCTIONS(ISOMETER_NVML_MEMBER)
};

// Throws std::runtime_error with the loader's message. The library is never unloaded or shut down, because a
// call may still be stuck in it.
Library load_library(const std::string& path);

}  // namespace isometer::nvml
