#include "addon/bindings.h"
#include "addon/off_thread.h"

namespace isometer {

Napi::Object init(Napi::Env env, Napi::Object exports) {
  init_off_thread(env);
  export_cgroup(exports);
  export_nvml(exports);
  export_devices(exports);
  export_process_table(exports);
  export_process_watch(exports);
  export_perf(exports);
  export_launcher(exports);
  export_output(exports);
  export_poll(exports);
  export_probe(exports);
  export_sampler(exports);
  export_stack_sampler(exports);
  export_system(exports);
  export_tree(exports);
  return exports;
}

NODE_API_MODULE(isometer, init)

}  // namespace isometer
