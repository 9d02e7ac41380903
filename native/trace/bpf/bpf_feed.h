#pragma once

#include "proc/process_feed.h"
#include "trace/bpf/programs.h"

namespace isometer {

// The feed that BPF programs write. It needs Linux 6.1 with BTF, and CAP_BPF and CAP_PERFMON outside any user
// namespace. It returns null and sets `failure`, or a feed that the caller deletes. `failure.what` is one of:
//
// - "bpf": EPERM without privilege, or ENOSYS where the call is absent or a seccomp filter would kill for it.
// - "/sys/kernel/btf/vmlinux": the kernel has no BTF, or it cannot be read.
// - "/sys/kernel/security/lockdown": the kernel does not let programs read its memory.
// - With EOPNOTSUPP, "Linux 6.1" or the path of a field that the kernel lacks, such as
// "task_struct.ioac.read_bytes".
// - A tracepoint or a command of bpf(2).
ProcessFeed* open_bpf_feed(const ProcessFeedOptions& options, FeedFailure& failure,
                           bpf::Capacity capacity = {});

}  // namespace isometer
