#pragma once

#include <napi.h>

namespace isometer {

// Each adds one area's functions to the addon. Their types are in lib/native/.
void export_cgroup(Napi::Object exports);
void export_nvml(Napi::Object exports);
void export_devices(Napi::Object exports);
void export_process_table(Napi::Object exports);
void export_process_watch(Napi::Object exports);
void export_perf(Napi::Object exports);
void export_launcher(Napi::Object exports);
void export_output(Napi::Object exports);
void export_poll(Napi::Object exports);
void export_probe(Napi::Object exports);
void export_sampler(Napi::Object exports);
void export_stack_sampler(Napi::Object exports);
void export_system(Napi::Object exports);
void export_tree(Napi::Object exports);

}  // namespace isometer
