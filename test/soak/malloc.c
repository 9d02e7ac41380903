// An addon through which gauge.cjs reads glibc's malloc, and plants a leak in it.
#include <malloc.h>
#include <node_api.h>

// Large blocks are mapped one by one, and counted apart.
static napi_value bytes_in_use(napi_env env, napi_callback_info call) {
  (void)call;
  const struct mallinfo2 all_arenas = mallinfo2();
  napi_value bytes;
  napi_create_double(env, all_arenas.uordblks + all_arenas.hblkhd, &bytes);
  return bytes;
}

static void* volatile last_leaked;

static napi_value leak(napi_env env, napi_callback_info call) {
  size_t count = 1;
  napi_value argument;
  uint32_t bytes = 0;
  napi_get_cb_info(env, call, &count, &argument, NULL, NULL);
  napi_get_value_uint32(env, argument, &bytes);
  last_leaked = malloc(bytes);
  return NULL;
}

NAPI_MODULE_INIT() {
  const napi_property_descriptor functions[] = {{.utf8name = "bytesInUse", .method = bytes_in_use},
                                                {.utf8name = "leak", .method = leak}};
  napi_define_properties(env, exports, 2, functions);
  return exports;
}
