#include "addon/specs.h"

#include "addon/values.h"

namespace isometer {
namespace {

Cgroup cgroup_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cgroup = value.ToObject();
  return {string_from(cgroup.Get("path")), static_cast<int>(integer_from(cgroup.Get("version"), 1, 2)),
          string_from(cgroup.Get("hierarchy"))};
}

GroupSpec group_from(Napi::Object group, size_t event_count) {
  constexpr size_t kWordsPerCounter = 6;
  GroupSpec spec{{}, vector_from(group.Get("cpus"), int_from)};
  auto words = elements_from<uint64_t>(group.Get("counters"), napi_biguint64_array);
  for (size_t at = 0; at < words.size(); at += kWordsPerCounter) {
    if (at + kWordsPerCounter > words.size() || words[at] >= event_count) {
      throw Napi::RangeError::New(group.Env(), "expected whole counters, each of one of the events");
    }
    spec.counters.push_back({static_cast<uint32_t>(words[at]),
                             static_cast<uint32_t>(words[at + 1]),
                             {words[at + 2], words[at + 3], words[at + 4]},
                             static_cast<uint32_t>(words[at + 5])});
  }
  return spec;
}

}  // namespace

Cgroups cgroups_from(Napi::Object cgroups) {
  auto get = [&](const char* name) { return cgroup_from(cgroups.Get(name)); };
  return {get("cpuacct"), get("cpu"), get("memory"), get("io"), get("members"), get("unified")};
}

std::vector<GroupSpec> groups_from(Napi::Value groups, size_t event_count) {
  return vector_from(groups, [=](Napi::Value group) { return group_from(group.ToObject(), event_count); });
}

}  // namespace isometer
