#include "addon/off_thread.h"

#include <memory>
#include <mutex>

#include "addon/values.h"

namespace isometer {
namespace {

struct Call {
  Napi::Promise::Deferred deferred;
  KeepAlive keep_alive;
  Completion completion;
  std::exception_ptr error;
};

// Carries finished calls back to one JavaScript environment, which may end before they do.
struct Mailbox {
  std::mutex mutex;
  napi_threadsafe_function deliver = nullptr;
  int calls_keeping_alive = 0;

  void post(std::unique_ptr<Call> call) {
    std::lock_guard lock(mutex);
    if (deliver && napi_call_threadsafe_function(deliver, call.get(), napi_tsfn_nonblocking) == napi_ok) {
      call.release();
    }
  }
};

using SharedMailbox = std::shared_ptr<Mailbox>;

void settle(Napi::Env env, const Call& call) {
  try {
    if (call.error) std::rethrow_exception(call.error);
    call.deferred.Resolve(call.completion(env));
  } catch (const std::exception&) {
    call.deferred.Reject(to_js_error(env, std::current_exception()).Value());
  }
}

void receive(napi_env env, napi_value, void* context, void* data) {
  std::unique_ptr<Call> call(static_cast<Call*>(data));
  if (!env) return;
  auto* mailbox = static_cast<Mailbox*>(context);
  if (call->keep_alive == KeepAlive::kYes && --mailbox->calls_keeping_alive == 0 && mailbox->deliver) {
    napi_unref_threadsafe_function(env, mailbox->deliver);
  }
  try {
    settle(env, *call);
  } catch (const Napi::Error&) {
    // The worker thread is terminating and can run no more JavaScript.
  }
}

}  // namespace

void init_off_thread(Napi::Env env) {
  auto mailbox = std::make_shared<Mailbox>();
  napi_status status =
      napi_create_threadsafe_function(env, nullptr, nullptr, Napi::String::New(env, "isometer"), 0, 1,
                                      nullptr, nullptr, mailbox.get(), receive, &mailbox->deliver);
  NAPI_THROW_IF_FAILED_VOID(env, status);
  napi_unref_threadsafe_function(env, mailbox->deliver);
  // Hooks run newest first, so this one runs before Node frees the function.
  env.AddCleanupHook([mailbox] {
    std::lock_guard lock(mailbox->mutex);
    mailbox->deliver = nullptr;
  });
  env.SetInstanceData(new SharedMailbox(mailbox));
}

std::pair<Napi::Promise, std::function<void()>> make_signal(Napi::Env env) {
  auto deferred = Napi::Promise::Deferred::New(env);
  auto resolve = [mailbox = *env.GetInstanceData<SharedMailbox>(), deferred] {
    Completion nothing = [](Napi::Env later) { return later.Undefined(); };
    mailbox->post(std::make_unique<Call>(Call{deferred, KeepAlive::kNo, nothing, nullptr}));
  };
  return {deferred.Promise(), resolve};
}

Napi::Promise off_thread(Napi::Env env, KeepAlive keep_alive, std::function<Completion()> work,
                         void (*submit)(std::function<void()>)) {
  SharedMailbox mailbox = *env.GetInstanceData<SharedMailbox>();
  auto deferred = Napi::Promise::Deferred::New(env);
  submit([mailbox, deferred, keep_alive, run = std::move(work)] {
    auto call = std::make_unique<Call>(Call{deferred, keep_alive, nullptr, nullptr});
    try {
      call->completion = run();
    } catch (const std::exception&) {
      call->error = std::current_exception();
    }
    mailbox->post(std::move(call));
  });
  if (keep_alive == KeepAlive::kYes && mailbox->calls_keeping_alive++ == 0) {
    napi_ref_threadsafe_function(env, mailbox->deliver);
  }
  return deferred.Promise();
}

}  // namespace isometer
