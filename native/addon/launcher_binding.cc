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

Napi::Value describe(Napi::Env env, SpawnedLauncher& launcher) {
  Napi::Array pipes = Napi::Array::New(env);
  for (uint32_t index = 0; index < launcher.pipes.size(); index++) {
    if (launcher.pipes[index]) pipes.Set(index, launcher.pipes[index].release());
  }
  Napi::Object result = Napi::Object::New(env);
  result.Set("pid", launcher.process.pid());
  result.Set("socket", launcher.socket.release());
  result.Set("pipes", pipes);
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
