#pragma once

#include <napi.h>

#include <functional>
#include <utility>

#include "threads/worker_pool.h"

namespace isometer {

// Whether a pending call keeps the process alive. One that can hang must not: its caller's deadline does
// that.
enum class KeepAlive { kNo, kYes };

// Builds the promise's value, back on the JavaScript thread. It is dropped uncalled, on any thread, if the
// environment has gone, so it should own its results through RAII and hold no JavaScript value.
using Completion = std::function<Napi::Value(Napi::Env)>;

// Runs `work` on the worker pool, never libuv's, or wherever `submit` puts it. What it throws rejects the
// promise.
Napi::Promise off_thread(Napi::Env env, KeepAlive keep_alive, std::function<Completion()> work,
                         void (*submit)(std::function<void()>) = submit_job);

// A promise that does not keep the process alive, and a function that any thread may call once to resolve it.
std::pair<Napi::Promise, std::function<void()>> make_signal(Napi::Env env);

void init_off_thread(Napi::Env env);

}  // namespace isometer
