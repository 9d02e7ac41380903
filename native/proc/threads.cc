#include "proc/threads.h"

#include <utility>

#include "proc/proc_files.h"
#include "reading/directory.h"
#include "reading/text.h"

namespace isometer {
namespace {

template <typename Visit>
int for_each_thread(pid_t pid, Visit visit) {
  return for_each_entry(process_path(pid, "task").c_str(), [&](const char* name, bool) {
    if (std::optional<pid_t> thread = parse_integer<pid_t>(name)) visit(*thread);
  });
}

// The main thread's count can fall, because a thread that calls exec takes over its id.
void add_gain(double count, double& counted, double& total) {
  if (count > counted) total += count - counted;
  counted = count;
}

}  // namespace

int list_threads(pid_t pid, std::vector<pid_t>& threads) {
  return for_each_thread(pid, [&](pid_t thread) { threads.push_back(thread); });
}

int Threads::update_others(bool has_others) {
  if (!has_others) {
    others_.clear();
    return 0;
  }
  for (auto& [id, thread] : others_) thread.is_listed = false;
  int error = for_each_thread(pid_, [&](pid_t id) {
    if (id != pid_) others_[id].is_listed = true;
  });
  if (!error) std::erase_if(others_, [](auto& entry) { return !entry.second.is_listed; });
  return means_gone(error) ? 0 : error;
}

// Reads one file of every thread and passes its text to `use`, which returns false if it cannot parse it.
template <typename Use>
int Threads::read_each(bool has_others, KernelFile Thread::*file, const char* name, Use use) {
  TextBuffer& buffer = thread_buffer();
  int failure = update_others(has_others);
  auto read = [&](pid_t id, Thread& thread) {
    int error = (thread.*file).read(buffer, [&] { return thread_path(pid_, id, name); });
    if (!error && !use(buffer.text(), thread.counted)) error = EBADMSG;
    if (error && !means_gone(error)) failure = error;
  };
  // The main thread goes last, because the children of another that exits pass to it.
  for (auto& [id, thread] : others_) read(id, thread);
  read(pid_, main_);
  return failure;
}

int Threads::read_children(bool has_others, std::vector<pid_t>& children) {
  return read_each(has_others, &Thread::children, "children", [&](std::string_view text, SchedulerCounts&) {
    parse_children(text, children);
    return true;
  });
}

int Threads::add_switches(bool has_others, SchedulerCounts& total) {
  return read_each(
      has_others, &Thread::status, "status", [&](std::string_view text, SchedulerCounts& counted) {
        std::optional<ContextSwitches> switches = parse_context_switches(text);
        if (!switches) return false;
        add_gain(switches->voluntary, counted.voluntary_switches, total.voluntary_switches);
        add_gain(switches->involuntary, counted.involuntary_switches, total.involuntary_switches);
        return true;
      });
}

int Threads::add_wait(bool has_others, SchedulerCounts& total) {
  // Without scheduler statistics the file is missing, or says that not even this thread has ever run.
  static const bool kernel_counts = [] {
    TextBuffer& buffer = thread_buffer();
    return buffer.read_once("/proc/thread-self/schedstat") != ENOENT && buffer.text() != "0 0 0\n";
  }();
  if (!kernel_counts) return ENOENT;
  return read_each(has_others, &Thread::schedstat, "schedstat",
                   [&](std::string_view text, SchedulerCounts& counted) {
                     std::optional<int64_t> wait_ns = parse_run_queue_wait(text);
                     if (wait_ns) add_gain(*wait_ns, counted.wait_ns, total.wait_ns);
                     return wait_ns.has_value();
                   });
}

}  // namespace isometer
