#include "nvml/library.h"

#include <dlfcn.h>

namespace isometer::nvml {

Library load_library(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  if (!handle) throw std::runtime_error(dlerror());
  Library library;
#define ISOMETER_NVML_LOOK_UP(name, ...) \
  library.name.address = reinterpret_cast<decltype(library.name.address)>(dlsym(handle, #name));
  ISOMETER_NVML_FUNCTIONS(ISOMETER_NVML_LOOK_UP)
  return library;
}

}  // namespace isometer::nvml
