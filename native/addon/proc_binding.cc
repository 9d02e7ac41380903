#include <memory>

#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/one_reader.h"
#include "addon/readings.h"
#include "addon/values.h"
#include "os/system_error.h"
#include "proc/process_tree.h"

namespace isometer {
namespace {

// A read in progress shares the tree, so closing it meanwhile is safe.
struct TreeHandle {
  std::shared_ptr<OneReader<ProcessTree>> tree;
  std::vector<Metric> metrics;
};

Napi::Value open_process_tree(const Napi::CallbackInfo& info) {
  std::vector<Metric> metrics = metrics_from(info[1]);
  ProcessTreeOptions options{.metrics = metric_set(metrics),
                             .root_is_launcher = info[2].ToBoolean(),
                             .follows_children = info[3].ToBoolean()};
  auto tree = std::make_shared<OneReader<ProcessTree>>(int_from(info[0]), options);
  return make_handle<TreeHandle>(info.Env(), TreeHandle{std::move(tree), std::move(metrics)});
}

Napi::Value read_process_tree(const Napi::CallbackInfo& info) {
  TreeHandle& shared = handle_from<TreeHandle>(info[0]);
  if (!shared.tree) throw SystemError(EBADF, "read");
  return off_thread(info.Env(), KeepAlive::kNo, [handle = shared]() mutable -> Completion {
    Row row;
    // Let go before the promise settles, so that a close after it frees the descriptors at once.
    int error = std::exchange(handle.tree, nullptr)->read(row);
    if (error) throw SystemError(error, "read");
    return [row, metrics = handle.metrics](Napi::Env env) { return to_js_reading(env, row, metrics); };
  });
}

Napi::Value close_process_tree(const Napi::CallbackInfo& info) {
  handle_from<TreeHandle>(info[0]).tree.reset();
  return info.Env().Undefined();
}

}  // namespace

void export_proc(Napi::Object exports) {
  export_function(exports, "openProcessTree", open_process_tree);
  export_function(exports, "readProcessTree", read_process_tree);
  export_function(exports, "closeProcessTree", close_process_tree);
}

}  // namespace isometer
