// Small system calls that Node lacks, or would make on libuv's pool.
#include <dlfcn.h>
#include <sys/file.h>
#include <sys/wait.h>
#include <uv.h>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "os/clock.h"
#include "os/files.h"
#include "os/seccomp.h"
#include "os/system_error.h"
#include "spawn/users.h"

namespace isometer {
namespace {

Napi::Value read_kernel_file(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kYes, [path = string_from(info[0])]() -> Completion {
    auto text = read_file(path);
    if (!text) throw SystemError(errno, "read", path);
    return [content = *text](Napi::Env env) { return Napi::String::New(env, content); };
  });
}

Napi::Value write_kernel_file(const Napi::CallbackInfo& info) {
  auto work = [path = string_from(info[0]), text = string_from(info[1])]() -> Completion {
    if (!write_file(path, text)) throw SystemError(errno, "write", path);
    return [](Napi::Env env) { return env.Undefined(); };
  };
  return off_thread(info.Env(), KeepAlive::kYes, work);
}

Napi::Value try_lock(const Napi::CallbackInfo& info) {
  bool locked = flock(int_from(info[0]), LOCK_EX | LOCK_NB) == 0;
  if (!locked && errno != EWOULDBLOCK) throw SystemError(errno, "flock");
  return Napi::Boolean::New(info.Env(), locked);
}

bool is_awaited_by_libuv(Napi::Env env, pid_t pid) {
  struct Search {
    pid_t pid;
    bool found;
  } search{pid, false};
  auto visit = [](uv_handle_t* handle, void* data) {
    auto& wanted = *static_cast<Search*>(data);
    wanted.found |= uv_handle_get_type(handle) == UV_PROCESS && uv_is_active(handle) &&
                    uv_process_get_pid(reinterpret_cast<uv_process_t*>(handle)) == wanted.pid;
  };
  uv_loop_t* loop;
  napi_get_uv_event_loop(env, &loop);
  uv_walk(loop, visit, &search);
  return search.found;
}

// The kernel gives orphans to the main thread. Launchers are other threads' children, and so are passed over.
Napi::Value reap_orphans(const Napi::CallbackInfo& info) {
  for (;;) {
    siginfo_t ended{};
    if (waitid(P_ALL, 0, &ended, WEXITED | WNOHANG | WNOWAIT | __WNOTHREAD) != 0 || ended.si_pid == 0) {
      return Napi::Boolean::New(info.Env(), true);
    }
    if (is_awaited_by_libuv(info.Env(), ended.si_pid)) return Napi::Boolean::New(info.Env(), false);
    waitpid(ended.si_pid, nullptr, WNOHANG);
  }
}

Napi::Value describe(Napi::Env env, const Account& account) {
  Napi::Array groups = Napi::Array::New(env);
  for (gid_t group : account.groups) groups.Set(groups.Length(), group);
  Napi::Object result = Napi::Object::New(env);
  result.Set("name", account.name);
  result.Set("home", account.home);
  result.Set("uid", account.uid);
  result.Set("gid", account.gid);
  result.Set("groups", groups);
  return result;
}

Napi::Value look_up_user(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kYes, [user = string_from(info[0])]() -> Completion {
    return [account = find_user(user)](Napi::Env env) {
      return account ? describe(env, *account) : env.Undefined();
    };
  });
}

Napi::Value look_up_group(const Napi::CallbackInfo& info) {
  return off_thread(info.Env(), KeepAlive::kYes, [name = string_from(info[0])]() -> Completion {
    return [gid = find_group(name)](Napi::Env env) {
      return gid ? Napi::Number::New(env, *gid) : env.Undefined();
    };
  });
}

// The launcher lies beside the addon.
std::string launcher_path() {
  Dl_info addon{};
  dladdr(reinterpret_cast<void*>(&launcher_path), &addon);
  std::string path = addon.dli_fname ? addon.dli_fname : "";
  return path.substr(0, path.rfind('/') + 1) + "isometer-launcher";
}

Napi::Value scheduler_tick(const Napi::CallbackInfo& info) {
  return Napi::Number::New(info.Env(), scheduler_tick_seconds());
}

}  // namespace

void export_system(Napi::Object exports) {
  try_calls_with(launcher_path());
  export_function(exports, "readKernelFile", read_kernel_file);
  export_function(exports, "writeKernelFile", write_kernel_file);
  export_function(exports, "schedulerTickSeconds", scheduler_tick);
  export_function(exports, "tryLock", try_lock);
  export_function(exports, "reapOrphans", reap_orphans);
  export_function(exports, "findUser", look_up_user);
  export_function(exports, "findGroup", look_up_group);
}

}  // namespace isometer
