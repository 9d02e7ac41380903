#include <sys/sysmacros.h>

#include <algorithm>
#include <memory>
#include <mutex>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/readings.h"
#include "addon/specs.h"
#include "addon/values.h"
#include "cgroup/cgroup_reader.h"
#include "cgroup/subtree.h"

namespace isometer {
namespace {

CpuSplit cpu_split_from(Napi::Value value) {
  if (value.IsUndefined()) return {};
  Napi::Object cpu = value.ToObject();
  return {cpu.Get("userSeconds").ToNumber().DoubleValue(), cpu.Get("systemSeconds").ToNumber().DoubleValue()};
}

Napi::Array to_js_devices(Napi::Env env, const std::vector<DeviceIo>& devices) {
  Napi::Array array = Napi::Array::New(env);
  for (const DeviceIo& io : devices) {
    Napi::Object device = Napi::Object::New(env);
    device.Set("device", std::to_string(major(io.device)) + ":" + std::to_string(minor(io.device)));
    device.Set("readBytes", io.read_bytes);
    device.Set("writeBytes", io.write_bytes);
    device.Set("reads", io.reads);
    device.Set("writes", io.writes);
    array.Set(array.Length(), device);
  }
  return array;
}

Napi::Value read_cgroups(const Napi::CallbackInfo& info) {
  auto work = [cgroups = cgroups_from(info[0].ToObject()), metrics = metrics_from(info[1]),
               earlier = cpu_split_from(info[2])]() -> Completion {
    CgroupReader reader(cgroups, metric_set(metrics));
    reader.keep_no_files();
    reader.resume_from(earlier);
    Row row;
    KeyedRows disks({{Family::kDisk, {}}});
    if (!metric_set(metrics)[kReadBytes]) disks = KeyedRows();
    reader.read(row, disks);
    return [row, metrics, devices = reader.devices()](Napi::Env env) {
      Napi::Object reading = to_js_reading(env, row, metrics);
      reading.Set("devices", to_js_devices(env, devices));
      return reading;
    };
  };
  return off_thread(info.Env(), KeepAlive::kYes, std::move(work));
}

// What a read found besides numbers. Either may be empty.
struct Remarks {
  std::vector<Reason> absences;
  std::vector<DeviceIo> devices;
};

// One that is read again and again, so what it is given and why values are absent cross the boundary once.
class ListedReader {
 public:
  ListedReader(Cgroups cgroups, std::vector<Metric> metrics)
      : metrics_(std::move(metrics)), reader_(std::move(cgroups), metric_set(metrics_)) {
    reader_.keep_no_files();
  }

  size_t width() const { return metrics_.size(); }

  void read(double* values, Remarks& remarks, CgroupRound& round) {
    std::lock_guard lock(mutex_);
    Row row;
    // Somebody else's v1 counter may have been reset since.
    reader_.resume_from({});
    KeyedRows disks({{Family::kDisk, {}}});
    if (!metric_set(metrics_)[kReadBytes]) disks = KeyedRows();
    reader_.read(row, disks, &round);
    bool has_changed = std::exchange(is_first_read_, false);
    absences_.resize(width());
    for (size_t at = 0; at < width(); at++) {
      values[at] = row[metrics_[at]];
      Reason absence = std::isnan(values[at]) ? row.absence(metrics_[at]) : Reason{};
      has_changed |= std::exchange(absences_[at], absence) != absence;
    }
    if (has_changed) remarks.absences = absences_;
    remarks.devices = reader_.devices();
  }

 private:
  std::mutex mutex_;
  std::vector<Metric> metrics_;
  std::vector<Reason> absences_;
  bool is_first_read_ = true;
  CgroupReader reader_;
};

using SharedReader = std::shared_ptr<ListedReader>;

Napi::Value create_cgroup_reader(const Napi::CallbackInfo& info) {
  return make_handle<SharedReader>(
      info.Env(), std::make_shared<ListedReader>(cgroups_from(info[0].ToObject()), metrics_from(info[1])));
}

Napi::Object to_js_batch(Napi::Env env, const std::vector<double>& values,
                         const std::vector<Remarks>& remarks) {
  auto table = Napi::Float64Array::New(env, values.size());
  std::ranges::copy(values, table.Data());
  Napi::Array absences = Napi::Array::New(env, remarks.size());
  Napi::Array devices = Napi::Array::New(env, remarks.size());
  for (uint32_t index = 0; index < remarks.size(); index++) {
    const Remarks& own = remarks[index];
    if (!own.absences.empty()) absences.Set(index, to_js_absences(env, own.absences));
    if (!own.devices.empty()) devices.Set(index, to_js_devices(env, own.devices));
  }
  Napi::Object batch = Napi::Object::New(env);
  batch.Set("values", table);
  batch.Set("absences", absences);
  batch.Set("devices", devices);
  return batch;
}

Completion read_batch(const std::vector<SharedReader>& readers, SubtreeSums& sums) {
  size_t end = 0;
  for (const SharedReader& reader : readers) end += reader->width();
  std::vector<double> values(end);
  std::vector<Remarks> remarks(readers.size());
  CgroupRound round(sums);
  for (size_t index = readers.size(); index-- > 0;) {
    end -= readers[index]->width();
    readers[index]->read(values.data() + end, remarks[index], round);
  }
  return [values = std::move(values), remarks = std::move(remarks)](Napi::Env env) {
    return to_js_batch(env, values, remarks);
  };
}

Napi::Value read_cgroup_batches(const Napi::CallbackInfo& info) {
  auto batches = vector_from(info[0], [](Napi::Value batch) {
    return vector_from(batch, [](Napi::Value handle) { return handle_from<SharedReader>(handle); });
  });
  auto sums = std::make_shared<SubtreeSums>();
  Napi::Array promises = Napi::Array::New(info.Env(), batches.size());
  for (uint32_t index = batches.size(); index-- > 0;) {
    auto work = [readers = std::move(batches[index]), sums] { return read_batch(readers, *sums); };
    promises.Set(index, off_thread(info.Env(), KeepAlive::kYes, std::move(work)));
  }
  return promises;
}

Napi::Value list_cgroups_now(const Napi::CallbackInfo& info) {
  return Napi::String::New(info.Env(), list_subtree(string_from(info[0])));
}

Napi::Value list_cgroups(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kNo, [directory = string_from(info[0])]() -> Completion {
    return [paths = list_subtree(directory)](Napi::Env env) { return Napi::String::New(env, paths); };
  });
}

}  // namespace

void export_cgroup(Napi::Object exports) {
  export_function(exports, "readCgroups", read_cgroups);
  export_function(exports, "createCgroupReader", create_cgroup_reader);
  export_function(exports, "readCgroupBatches", read_cgroup_batches);
  export_function(exports, "listCgroups", list_cgroups);
  export_function(exports, "listCgroupsNow", list_cgroups_now);
}

}  // namespace isometer
