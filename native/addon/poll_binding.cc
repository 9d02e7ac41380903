// Waits, on the event loop, for descriptors that Node cannot wrap: eventfds and cgroup event files.
#include <fcntl.h>
#include <sys/eventfd.h>
#include <uv.h>

#include <memory>

#include "addon/bindings.h"
#include "addon/values.h"
#include "os/files.h"
#include "os/system_error.h"
#include "os/unique_fd.h"

namespace isometer {
namespace {

class Watch : public std::enable_shared_from_this<Watch> {
 public:
  Watch(UniqueFd fd, bool is_eventfd, Napi::Function callback)
      : fd_(std::move(fd)),
        is_eventfd_(is_eventfd),
        callback_(Napi::Persistent(callback)),
        context_(std::make_unique<Napi::AsyncContext>(callback.Env(), "isometer")) {}

  void start(Napi::Env env) {
    uv_loop_t* loop;
    napi_get_uv_event_loop(env, &loop);
    if (int error = uv_poll_init(loop, &poll_, fd_.get())) throw SystemError(-error, "poll");
    poll_.data = this;
    open_ = shared_from_this();
    // A worker's loop cannot close while it has a handle.
    napi_add_async_cleanup_hook(
        env, [](napi_async_cleanup_hook_handle, void* watch) { static_cast<Watch*>(watch)->stop(); }, this,
        &hook_);
    if (!is_eventfd_) consume();
    uv_poll_start(&poll_, is_eventfd_ ? UV_READABLE : UV_PRIORITIZED,
                  [](uv_poll_t* poll, int, int) { static_cast<Watch*>(poll->data)->notify(); });
    uv_unref(handle());
  }

  void stop() {
    if (!fd_) return;
    uv_close(handle(), [](uv_handle_t* closed) {
      auto watch = std::move(static_cast<Watch*>(closed->data)->open_);
      watch->callback_.Reset();
      watch->context_.reset();
      napi_remove_async_cleanup_hook(watch->hook_);
    });
    fd_.reset();
  }

 private:
  uv_handle_t* handle() { return reinterpret_cast<uv_handle_t*>(&poll_); }

  // A read re-arms either kind. The file of a removed cgroup fails it, and would poll as ready for ever.
  bool consume() {
    char buffer[256];
    return (is_eventfd_ ? read(fd_.get(), buffer, sizeof buffer)
                        : pread(fd_.get(), buffer, sizeof buffer, 0)) >= 0;
  }

  void notify() {
    if (!consume() && errno != EAGAIN) return stop();
    Napi::HandleScope scope(callback_.Env());
    try {
      callback_.MakeCallback(callback_.Env().Global(), {}, *context_);
    } catch (const Napi::Error&) {
      // The worker thread is terminating; our callbacks throw nothing themselves.
    }
  }

  UniqueFd fd_;
  bool is_eventfd_;
  Napi::FunctionReference callback_;
  std::unique_ptr<Napi::AsyncContext> context_;
  uv_poll_t poll_{};
  napi_async_cleanup_hook_handle hook_ = nullptr;
  // Keeps this alive until libuv has let go of the handle.
  std::shared_ptr<Watch> open_;
};

Napi::Function start_watch(const Napi::CallbackInfo& info, UniqueFd fd, bool is_eventfd) {
  if (!info[1].IsFunction()) throw Napi::TypeError::New(info.Env(), "expected a function");
  auto watch = std::make_shared<Watch>(std::move(fd), is_eventfd, info[1].As<Napi::Function>());
  watch->start(info.Env());
  return Napi::Function::New(info.Env(), [watch](const Napi::CallbackInfo&) { watch->stop(); });
}

UniqueFd open_for_reading(const std::string& path) {
  UniqueFd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  if (!file) throw SystemError(errno, "open", path);
  return file;
}

Napi::Value watch_events_file(const Napi::CallbackInfo& info) {
  return start_watch(info, open_for_reading(string_from(info[0])), false);
}

Napi::Value watch_v1_oom(const Napi::CallbackInfo& info) {
  std::string cgroup = string_from(info[0]);
  UniqueFd control = open_for_reading(cgroup + "/memory.oom_control");
  UniqueFd event(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
  if (!event) throw SystemError(errno, "eventfd");
  std::string registry = cgroup + "/cgroup.event_control";
  if (!write_file(registry, std::to_string(event.get()) + " " + std::to_string(control.get()))) {
    throw SystemError(errno, "write", registry);
  }
  return start_watch(info, std::move(event), true);
}

}  // namespace

void export_poll(Napi::Object exports) {
  export_function(exports, "watchEventsFile", watch_events_file);
  export_function(exports, "watchV1Oom", watch_v1_oom);
}

}  // namespace isometer
