#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "cgroup/subtree.h"

namespace isometer {
namespace {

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
  export_function(exports, "listCgroups", list_cgroups);
  export_function(exports, "listCgroupsNow", list_cgroups_now);
}

}  // namespace isometer
