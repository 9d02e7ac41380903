#pragma once

#include <unistd.h>

#include "proc/process_feed.h"
#include "trace/bpf/abi.h"

namespace isometer::bpf {

inline ProcessUse to_process_use(const Use& use) {
  static const int64_t page_bytes = sysconf(_SC_PAGESIZE);
  return {
      .cpu_ns = use.cpu_ns,
      .user_ns = use.user_ns,
      .system_ns = use.system_ns,
      .minor_faults = use.minor_faults,
      .major_faults = use.major_faults,
      .read_bytes = use.read_bytes,
      .write_bytes = use.write_bytes,
      .peak_rss_bytes = use.peak_pages > 0 ? use.peak_pages * page_bytes : kUnknown,
      .reaped_user_ns = use.reaped_user_ns,
      .reaped_system_ns = use.reaped_system_ns,
      .reaped_minor_faults = use.reaped_minor_faults,
      .reaped_major_faults = use.reaped_major_faults,
      .reaped_read_bytes = use.reaped_read_bytes,
      .reaped_write_bytes = use.reaped_write_bytes,
  };
}

}  // namespace isometer::bpf
