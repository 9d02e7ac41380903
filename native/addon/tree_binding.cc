#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "files/tree.h"

namespace isometer {
namespace {

// Shared with the thread that walks, which may outlive the handle.
struct Cancellation {
  std::shared_ptr<Cancelled> flag = std::make_shared<Cancelled>(false);
};

Napi::Value create_cancellation(const Napi::CallbackInfo& info) {
  return make_handle<Cancellation>(info.Env());
}

Napi::Value cancel(const Napi::CallbackInfo& info) {
  *handle_from<Cancellation>(info[0]).flag = true;
  return info.Env().Undefined();
}

Napi::Value measure(const Napi::CallbackInfo& info) {
  auto work = [path = string_from(info[0]), flag = handle_from<Cancellation>(info[1]).flag]() -> Completion {
    return [bytes = measure_tree(path, *flag)](Napi::Env env) { return Napi::Number::New(env, bytes); };
  };
  return off_thread(info.Env(), KeepAlive::kYes, work);
}

Napi::Value remove(const Napi::CallbackInfo& info) {
  auto work = [top = string_from(info[0]), path = string_from(info[1]),
               flag = handle_from<Cancellation>(info[2]).flag]() -> Completion {
    delete_tree(top, path, *flag);
    return [](Napi::Env env) { return env.Undefined(); };
  };
  return off_thread(info.Env(), KeepAlive::kYes, work);
}

}  // namespace

void export_tree(Napi::Object exports) {
  export_function(exports, "createCancellation", create_cancellation);
  export_function(exports, "cancel", cancel);
  export_function(exports, "measureTree", measure);
  export_function(exports, "deleteTree", remove);
}

}  // namespace isometer
