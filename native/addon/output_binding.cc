#include "addon/bindings.h"
#include "addon/handles.h"
#include "addon/off_thread.h"
#include "addon/values.h"
#include "output/lz4.h"
#include "output/output_file.h"

namespace isometer {
namespace {

using SharedFile = std::shared_ptr<OutputFile>;

constexpr int64_t kLargestSafeInteger = (int64_t{1} << 53) - 1;

OutputFile& file_from(Napi::Value value) { return *handle_from<SharedFile>(value); }

OutputFile::Existing existing_from(Napi::Value value) {
  std::string name = string_from(value);
  if (name == "refuse") return OutputFile::Existing::kRefuse;
  if (name == "cut") return OutputFile::Existing::kCut;
  if (name == "unlink") return OutputFile::Existing::kUnlink;
  throw Napi::RangeError::New(value.Env(), "expected refuse, cut or unlink");
}

Napi::Value open_output(const Napi::CallbackInfo& info) {
  auto strand = info[4].IsUndefined() ? std::make_shared<Strand>() : file_from(info[4]).strand();
  auto file = std::make_shared<OutputFile>(strand);
  if (info[0].IsNumber()) {
    file->share(int_from(info[0]));
  } else {
    file->open(string_from(info[0]), existing_from(info[1]), integer_from(info[2], 0, kLargestSafeInteger),
               integer_from(info[3], 0, 0777));
  }
  return make_handle<SharedFile>(info.Env(), file);
}

Napi::Value append_output(const Napi::CallbackInfo& info) {
  auto bytes = elements_from<char>(info[1], napi_uint8_array);
  file_from(info[0]).append(std::string(bytes.begin(), bytes.end()));
  return info.Env().Undefined();
}

Napi::Value sync_output(const Napi::CallbackInfo& info) {
  file_from(info[0]).sync();
  return info.Env().Undefined();
}

Napi::Value chmod_output(const Napi::CallbackInfo& info) {
  file_from(info[0]).chmod(static_cast<mode_t>(integer_from(info[1], 0, 0777)));
  return info.Env().Undefined();
}

Napi::Value rename_output(const Napi::CallbackInfo& info) {
  file_from(info[0]).rename(string_from(info[1]));
  return info.Env().Undefined();
}

Napi::Value close_output(const Napi::CallbackInfo& info) {
  file_from(info[0]).close(info[1].ToBoolean());
  return info.Env().Undefined();
}

Napi::Value await_output(const Napi::CallbackInfo& info) {
  OutputFile& file = file_from(info[0]);
  auto [promise, resolve] = make_signal(info.Env());
  file.notify(resolve);
  return promise;
}

Napi::Value output_state(const Napi::CallbackInfo& info) {
  OutputFile::State state = file_from(info[0]).state();
  Napi::Object result = Napi::Object::New(info.Env());
  result.Set("backlogBytes", static_cast<double>(state.backlog_bytes));
  result.Set("writtenBytes", static_cast<double>(state.written_bytes));
  result.Set("mode", state.mode);
  result.Set("path", state.path);
  if (state.failure) result.Set("failure", to_js_error(info.Env(), state.failure).Value());
  return result;
}

Napi::Value compress_lz4(const Napi::CallbackInfo& info) {
  auto input = elements_from<uint8_t>(info[0], napi_uint8_array);
  auto output = elements_from<uint8_t>(info[2], napi_uint8_array);
  size_t step = integer_from(info[1], 1, 8), start = integer_from(info[3], 0, output.size());
  if (output.size() - start < lz4_frame_bound(input.size()))
    throw Napi::RangeError::New(info.Env(), "expected room for the frame");
  return Napi::Number::New(info.Env(), write_lz4_frame(input, step, &output[start]) - output.data());
}

}  // namespace

void export_output(Napi::Object exports) {
  export_function(exports, "openOutput", open_output);
  export_function(exports, "appendOutput", append_output);
  export_function(exports, "syncOutput", sync_output);
  export_function(exports, "renameOutput", rename_output);
  export_function(exports, "chmodOutput", chmod_output);
  export_function(exports, "closeOutput", close_output);
  export_function(exports, "awaitOutput", await_output);
  export_function(exports, "outputState", output_state);
  export_function(exports, "compressLz4", compress_lz4);
}

}  // namespace isometer
