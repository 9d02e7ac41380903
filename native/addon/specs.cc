#include "addon/specs.h"

#include <algorithm>

#include "addon/handles.h"
#include "addon/values.h"
#include "source/file_sources.h"
#include "source/perf_source.h"

namespace isometer {
namespace {

Cgroup cgroup_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cgroup = value.ToObject();
  return {string_from(cgroup.Get("path")), static_cast<int>(integer_from(cgroup.Get("version"), 1, 2)),
          string_from(cgroup.Get("hierarchy"))};
}

Cgroups cgroups_from(Napi::Object cgroups) {
  auto get = [&](const char* name) { return cgroup_from(cgroups.Get(name)); };
  return {get("cpuacct"), get("cpu"), get("memory"), get("io"), get("members"), get("unified"), get("pids")};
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

// The index of a name in one of the lists of reading/metrics.h.
size_t index_from(Napi::Value value, std::span<const std::string_view> names) {
  std::string name = string_from(value);
  auto found = std::ranges::find(names, name);
  if (found == names.end()) throw Napi::TypeError::New(value.Env(), "no reader for the metric " + name);
  return found - names.begin();
}

std::vector<Metric> metrics_from(Napi::Value names) {
  return vector_from(names, [](Napi::Value name) { return Metric(index_from(name, kMetricNames)); });
}

// Sources write to their columns unchecked, so each must be below the row's `width`.
std::vector<int> indexes_from(Napi::Object source, int64_t width) {
  return vector_from(source.Get("columns"), [=](Napi::Value column) {
    return static_cast<int>(integer_from(column, 0, width - 1));
  });
}

MetricColumns columns_from(Napi::Object source, int64_t width) {
  std::vector<Metric> metrics = metrics_from(source.Get("metrics"));
  std::vector<int> indexes = indexes_from(source, width);
  MetricColumns columns;
  for (size_t at = 0; at < metrics.size(); at++) columns.push_back({metrics[at], uint32_t(indexes.at(at))});
  return columns;
}

ProcessTreeOptions tree_options_from(Napi::Object source) {
  Napi::Value bpf_from = source.Get("bpfFromProcesses");
  return {
      .metrics = {},
      .root_is_launcher = source.Get("rootIsLauncher").ToBoolean(),
      .follows_children = source.Get("descendants").ToBoolean(),
      .bpf_from_processes = bpf_from.IsUndefined() ? SIZE_MAX : size_t(integer_from(bpf_from, 0, INT32_MAX))};
}

PerfSourceOptions perf_options_from(Napi::Object source, int64_t width) {
  PerfSourceOptions options;
  if (source.Has("cgroup")) {
    options.cgroup = string_from(source.Get("cgroup"));
  } else {
    options.pid = int_from(source.Get("pid"));
    options.tree = tree_options_from(source);
    options.start_on_exec = source.Get("isBeforeExec").ToBoolean();
  }
  options.counts_per_unit = vector_from(source.Get("countsPerUnit"), double_from);
  int64_t event_count = std::ssize(options.counts_per_unit);
  options.groups = groups_from(source.Get("groups"), event_count);
  options.first_column = integer_from(source.Get("firstColumn"), 0, width - 2 * event_count);
  return options;
}

std::unique_ptr<Source> source_from(Napi::Value value, int64_t width) {
  Napi::Object source = value.ToObject();
  std::string kind = string_from(source.Get("kind"));
  if (kind == "process") {
    return make_process_source(int_from(source.Get("pid")), tree_options_from(source),
                               columns_from(source, width));
  }
  if (kind == "pid") return make_pid_source(int_from(source.Get("pid")));
  if (kind == "cgroup") {
    return make_cgroup_source(cgroups_from(source.Get("cgroups").ToObject()),
                              string_from(source.Get("directory")), columns_from(source, width),
                              source.Get("keepsFiles").ToBoolean());
  }
  if (kind == "host") return make_host_source(columns_from(source, width));
  if (kind == "network") {
    pid_t pid = source.Has("pid") ? int_from(source.Get("pid")) : 0;
    return make_network_source({pid, vector_from(source.Get("pidLists"), string_from)},
                               columns_from(source, width));
  }
  if (kind == "perf") return make_perf_source(perf_options_from(source, width));
  if (kind == "posted") {
    return make_posted_source(handle_from<SharedPostbox>(source.Get("postbox")), indexes_from(source, width));
  }
  throw Napi::TypeError::New(value.Env(), "no source of the kind " + kind);
}

}  // namespace

RowLayout layout_from(Napi::Object layout) {
  constexpr int64_t kMostColumns = 2 * kMostEvents + 1024;
  auto family_from = [](Napi::Value value) {
    Napi::Object given = value.ToObject();
    return FamilyColumns{
        Family(index_from(given.Get("family"), kFamilyNames)), metrics_from(given.Get("metrics")),
        given.Has("placeholders") ? metric_set(metrics_from(given.Get("placeholders"))) : MetricSet()};
  };
  return {size_t(integer_from(layout.Get("columns"), 0, kMostColumns)),
          vector_from(layout.Get("families"), family_from)};
}

Sources sources_from(Napi::Value sources, size_t columns) {
  return vector_from(sources, [=](Napi::Value source) { return source_from(source, columns); });
}

std::vector<GroupSpec> groups_from(Napi::Value groups, size_t event_count) {
  return vector_from(groups, [=](Napi::Value group) { return group_from(group.ToObject(), event_count); });
}

}  // namespace isometer
