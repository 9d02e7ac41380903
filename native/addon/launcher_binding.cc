#include <fcntl.h>

#include <memory>

#include "addon/bindings.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "spawn/spawn.h"

extern char** environ;

namespace isometer {
namespace {

std::vector<std::string> own_environment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry; entry++) entries.emplace_back(*entry);
  return entries;
}

// A worker can be terminated between any two steps of its JavaScript, so a bare number would leak. The
// function that this returns has each descriptor wrapped in a socket, and closes those that were not.
Napi::Function lend(Napi::Env env, std::vector<UniqueFd> descriptors) {
  auto held = std::make_shared<std::vector<UniqueFd>>(std::move(descriptors));
  return Napi::Function::New(env, [held](const Napi::CallbackInfo& info) {
    if (!info[0].IsFunction()) throw Napi::TypeError::New(info.Env(), "expected a function");
    std::vector<UniqueFd> ends = std::exchange(*held, {});
    for (size_t index = 0; index < ends.size(); index++) {
      if (!ends[index]) continue;
      napi_value arguments[] = {Napi::Number::New(info.Env(), ends[index].get()),
                                Napi::Number::New(info.Env(), index)};
      // Not Function::Call, which aborts the process if the worker is terminated in it.
      napi_status status = napi_call_function(info.Env(), info.This(), info[0], 2, arguments, nullptr);
      // libuv makes a descriptor non-blocking in the same step in which it takes it over.
      if (fcntl(ends[index].get(), F_GETFL) & O_NONBLOCK) ends[index].release();
      if (status != napi_ok) return;
    }
  });
}

Napi::Value describe(Napi::Env env, SpawnedLauncher& launcher) {
  launcher.pipes.push_back(std::move(launcher.socket));
  Napi::Object result = Napi::Object::New(env);
  result.Set("pid", launcher.process.pid());
  result.Set("handOver", lend(env, std::move(launcher.pipes)));
  // Freed with its environment at the latest, so a terminated worker leaves no zombie.
  auto process = std::make_shared<ChildProcess>(std::move(launcher.process));
  auto reap = [process](const Napi::CallbackInfo& info) {
    auto exiting = std::make_shared<ChildProcess>(std::move(*process));
    return off_thread(info.Env(), KeepAlive::kYes, [exiting]() -> Completion {
      exiting->wait();
      return [](Napi::Env done) { return done.Undefined(); };
    });
  };
  auto reap_later = [process](const Napi::CallbackInfo&) { ChildProcess dropped(std::move(*process)); };
  result.Set("reap", Napi::Function::New(env, reap));
  result.Set("reapLater", Napi::Function::New(env, reap_later));
  return result;
}

Napi::Value spawn_launcher(const Napi::CallbackInfo& info) {
  auto request = std::make_shared<SpawnRequest>(vector_from(info[2], int_from));
  request->path = string_from(info[0]);
  request->name = string_from(info[1]);
  if (info[3].ToBoolean()) request->environment = own_environment();
  return off_thread(info.Env(), KeepAlive::kYes, [request]() -> Completion {
    auto launcher = std::make_shared<SpawnedLauncher>(request->spawn());
    return [launcher](Napi::Env env) { return describe(env, *launcher); };
  });
}

}  // namespace

void export_launcher(Napi::Object exports) { export_function(exports, "spawnLauncher", spawn_launcher); }

}  // namespace isometer
