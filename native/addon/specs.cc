#include "addon/specs.h"

#include "addon/values.h"

namespace isometer {
namespace {

Cgroup cgroup_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cgroup = value.ToObject();
  return {string_from(cgroup.Get("path")), int_from(cgroup.Get("version")),
          string_from(cgroup.Get("hierarchy"))};
}

}  // namespace

Cgroups cgroups_from(Napi::Object cgroups) {
  auto get = [&](const char* name) { return cgroup_from(cgroups.Get(name)); };
  return {get("cpuacct"), get("cpu"), get("memory"), get("io"), get("members"), get("unified")};
}

GroupSpec group_from(Napi::Value value) {
  constexpr size_t kWordsPerCounter = 6;
  Napi::Object group = value.ToObject();
  auto words = group.Get("counters").As<Napi::BigUint64Array>();
  GroupSpec spec{{}, vector_from(group.Get("cpus"), int_from)};
  for (size_t at = 0; at + kWordsPerCounter <= words.ElementLength(); at += kWordsPerCounter) {
    spec.counters.push_back({static_cast<uint32_t>(words[at]),
                             static_cast<uint32_t>(words[at + 1]),
                             {words[at + 2], words[at + 3], words[at + 4]},
                             static_cast<uint32_t>(words[at + 5])});
  }
  return spec;
}

}  // namespace isometer
