#include "trace/bpf/bpf_feed.h"

#include <algorithm>
#include <cstring>
#include <memory>

#include "stream/stream.h"
#include "trace/bpf/followed.h"
#include "trace/bpf/ring_buffer.h"
#include "trace/bpf/use.h"

namespace isometer {
namespace {

using namespace bpf;

static_assert(kArgumentLimit == kMostArgumentBytes);

constexpr ProcessEvent::Kind kEventKinds[] = {ProcessEvent::kFork, ProcessEvent::kExec, ProcessEvent::kRename,
                                              ProcessEvent::kExit, ProcessEvent::kRelease};

std::string_view arguments_of(const Record& record, Bytes bytes) {
  std::string_view text(reinterpret_cast<const char*>(bytes.last(record.argument_bytes).data()),
                        record.argument_bytes);
  size_t end = record.flags & kArgumentsAreTitle ? text.find('\0') : text.npos;
  return end == text.npos ? text : text.substr(0, end + 1);
}

ProcessEvent to_event(const StreamRecord& streamed) {
  const auto& record = *reinterpret_cast<const Record*>(streamed.bytes.data());
  ProcessEvent event;
  event.kind = kEventKinds[record.kind];
  event.time_ns = streamed.time_ns;
  event.pid = record.identity.pid;
  event.parent = record.parent;
  event.uid = record.uid;
  std::copy_n(record.name, strnlen(record.name, event.name.size() - 1), event.name.begin());
  event.arguments = arguments_of(record, streamed.bytes);
  event.are_arguments_cut = record.flags & kArgumentsCut && !event.arguments.empty();
  if (record.kind == kExitRecord) event.wait_status = record.wait_status;
  if (record.kind >= kExitRecord && !(record.flags & kUseUnknown))
    event.use = to_process_use(reinterpret_cast<const EndRecord&>(record).use);
  return event;
}

class BpfFeed final : public ProcessFeed {
 public:
  BpfFeed(const ProcessFeedOptions& options, Capacity capacity) : programs_(options, capacity) {
    stream_.add(std::make_shared<RingBuffer>(programs_));
  }

  bool reports_release() const override { return true; }

  int follow(pid_t pid) override try {
    Identity identity;
    int error = programs_.follow(pid, identity);
    if (!error) followed_.add(identity);
    return error;
  } catch (const SystemError& error) {
    return error.number;
  }

  uint64_t take_events(Listener& listener) override {
    lost_ = stream_.take([&](const StreamRecord& streamed) {
      const auto& record = *reinterpret_cast<const Record*>(streamed.bytes.data());
      if (record.kind == kForkRecord) followed_.add(record.identity);
      if (record.kind == kReleaseRecord) {
        // A pid is free some time before its task is. Such a release would be taken for the new process's.
        if (followed_.is_replaced(record.identity)) return;
        followed_.remove(record.identity);
      }
      listener.on_event(to_event(streamed));
    });
    return lost_;
  }

  bool take_readings(Listener& listener) override try {
    // The kernel follows a process even if the record of its fork is lost.
    if (lost_ != lost_when_listed_) {
      for (const Identity& identity : programs_.list_followed()) followed_.add(identity);
      lost_when_listed_ = lost_;
    }
    return followed_.read(programs_, listener);
  } catch (const SystemError&) {
    return false;
  }

 private:
  Programs programs_;
  Stream stream_;
  Followed followed_;
  uint64_t lost_ = 0;
  uint64_t lost_when_listed_ = 0;
};

}  // namespace

ProcessFeed* open_bpf_feed(const ProcessFeedOptions& options, FeedFailure& failure, Capacity capacity) try {
  return new BpfFeed(options, capacity);
} catch (const SystemError& error) {
  failure = {error.number, error.syscall};
  return nullptr;
}

}  // namespace isometer
