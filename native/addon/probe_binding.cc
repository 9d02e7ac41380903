// A probe reads a target's sources on demand, where a sampler reads them on ticks.
#include <algorithm>
#include <memory>
#include <mutex>
#include <optional>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "cgroup/cgroup_files.h"
#include "os/system_error.h"

namespace isometer {
namespace {

struct Probe {
  Probe(Sources sources, const RowLayout& layout) : target(std::move(sources), layout) {}

  std::mutex mutex;
  Target target;
};

// A read in progress shares the probe, so closing it meanwhile is safe.
using SharedProbe = std::shared_ptr<Probe>;

struct ChildRow {
  uint32_t family;
  uint64_t key;
  KeyedRows::Child child;
};

// What one probe found besides its own numbers. Most reads have none of it.
struct Remarks {
  uint32_t probe;
  bool has_ended;
  std::optional<TargetStatus> status;
  std::vector<ChildRow> children;
  // The indexes of the families that could not be listed.
  std::vector<uint32_t> unlisted;
};

Remarks remarks_of(uint32_t index, Target& target) {
  Remarks remarks{index, target.has_ended(), {}, {}, {}};
  if (const TargetStatus* status = target.take_news()) remarks.status = *status;
  std::vector<KeyedRows::Table>& families = target.sample().children.tables();
  for (uint32_t family = 0; family < families.size(); family++) {
    if (families[family].failure) {
      remarks.unlisted.push_back(family);
      continue;
    }
    for (const auto& [key, child] : families[family].children) {
      if (child.is_listed) remarks.children.push_back({family, key, child});
    }
  }
  return remarks;
}

Napi::Object to_js_remarks(Napi::Env env, const Remarks& remarks) {
  auto to_js_child = [&](const ChildRow& row) {
    Napi::Object child = Napi::Object::New(env);
    child.Set("family", row.family);
    child.Set("key", static_cast<double>(row.key));
    child.Set("name", row.child.name);
    if (row.child.pid != 0) child.Set("pid", row.child.pid);
    child.Set("values", to_js_array(env, row.child.values));
    return child;
  };
  Napi::Object result = Napi::Object::New(env);
  if (remarks.has_ended) result.Set("hasEnded", true);
  if (remarks.status) result.Set("status", to_js_status(env, *remarks.status));
  if (!remarks.children.empty()) result.Set("children", to_js_array(env, remarks.children, to_js_child));
  if (!remarks.unlisted.empty()) result.Set("unlisted", to_js_array(env, remarks.unlisted));
  return result;
}

// It reads from the last to the first, so that a cgroup's descendants have been summed before it is.
Completion read_batch(const std::vector<SharedProbe>& probes, SubtreeSums& sums) {
  size_t end = 0;
  for (const SharedProbe& probe : probes) end += probe->target.sample().values.size();
  std::vector<double> values(end);
  std::vector<Remarks> all_remarks;
  CgroupRound round(sums);
  for (uint32_t index = probes.size(); index-- > 0;) {
    auto& [mutex, target] = *probes[index];
    // It does not wait for another read, which may never return.
    std::unique_lock lock(mutex, std::try_to_lock);
    if (!lock) throw SystemError(EBUSY, "read");
    target.read(probes.size() > 1 ? &round : nullptr);
    end -= target.sample().values.size();
    std::ranges::copy(target.sample().values, values.begin() + end);
    Remarks remarks = remarks_of(index, target);
    if (remarks.has_ended || remarks.status || !remarks.children.empty() || !remarks.unlisted.empty())
      all_remarks.push_back(std::move(remarks));
  }
  return [values = std::move(values), all_remarks = std::move(all_remarks)](Napi::Env env) {
    auto table = Napi::Float64Array::New(env, values.size());
    std::ranges::copy(values, table.Data());
    Napi::Array by_probe = Napi::Array::New(env);
    for (const Remarks& remarks : all_remarks) by_probe.Set(remarks.probe, to_js_remarks(env, remarks));
    Napi::Object batch = Napi::Object::New(env);
    batch.Set("values", table);
    batch.Set("remarks", by_probe);
    return batch;
  };
}

SharedProbe probe_from(Napi::Value handle) {
  SharedProbe probe = handle_from<SharedProbe>(handle);
  if (!probe) throw SystemError(EBADF, "read");
  return probe;
}

Napi::Value open_probe(const Napi::CallbackInfo& info) {
  RowLayout layout = layout_from(info[0].ToObject());
  return make_handle<SharedProbe>(info.Env(),
                                  std::make_shared<Probe>(sources_from(info[1], layout.columns), layout));
}

Napi::Value read_probes(const Napi::CallbackInfo& info) {
  auto batches = vector_from(info[0], [](Napi::Value batch) { return vector_from(batch, probe_from); });
  KeepAlive keep_alive = info[1].ToBoolean() ? KeepAlive::kYes : KeepAlive::kNo;
  auto sums = std::make_shared<SubtreeSums>();
  Napi::Array promises = Napi::Array::New(info.Env(), batches.size());
  for (uint32_t index = batches.size(); index-- > 0;) {
    // The probes are let go before the promise settles, so that a close after it frees descriptors at once.
    auto work = [probes = std::move(batches[index]), sums]() mutable {
      return read_batch(std::exchange(probes, {}), *sums);
    };
    promises.Set(index, off_thread(info.Env(), keep_alive, std::move(work)));
  }
  return promises;
}

Napi::Value close_probe(const Napi::CallbackInfo& info) {
  handle_from<SharedProbe>(info[0]).reset();
  return info.Env().Undefined();
}

}  // namespace

void export_probe(Napi::Object exports) {
  export_function(exports, "openProbe", open_probe);
  export_function(exports, "readProbes", read_probes);
  export_function(exports, "closeProbe", close_probe);
}

}  // namespace isometer
