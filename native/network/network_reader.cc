#include "network/network_reader.h"

#include <sys/stat.h>

#include <cerrno>
#include <tuple>

#include "os/files.h"
#include "reading/text.h"

namespace isometer {
namespace {

// 0, with errno set, if the process has gone or may not be looked at.
ino_t namespace_of(const std::string& process) {
  struct stat status {};
  return stat(Path{process, "/ns/net"}.c_str(), &status) == 0 ? status.st_ino : 0;
}

// The directory of the next process of a list of pids, or nothing. A process that we cannot see is listed as
// 0.
std::string take_process(std::string_view& pids) {
  std::string_view pid = take_word(pids);
  while (pid == "0") pid = take_word(pids);
  return pid.empty() ? "" : "/proc/" + std::string(pid);
}

bool has_gone(int error) { return error == ENOENT || error == ESRCH; }

}  // namespace

NetworkReader::NetworkReader(NetworkOwner owner, bool wants_totals)
    : owner_(std::move(owner)),
      interfaces_(owner_.is_host(), wants_totals
                                        ? [this](std::vector<Link>& links) { return list_links(links); }
                                        : Interfaces::ListLinks()) {}

void NetworkReader::read(Row& row, KeyedRows& children) {
  TextBuffer& buffer = thread_buffer();
  if (process_.empty()) find_host();
  Reason failure = owner_.is_host() ? read_host(buffer) : read_workload(buffer);
  if (!failure && interfaces_.parse(buffer.text(), row, children)) return;
  if (!failure) failure = {Reason::kHostFile, 0, "net/dev"};
  row.explain(metric_set(kTrafficMetrics), failure);
  children.fail(Family::kInterface, failure);
}

// We may have a namespace of our own, as in a container that sees the host's processes.
void NetworkReader::find_host() {
  own_namespace_ = namespace_of("/proc/self");
  ino_t inits = namespace_of("/proc/1");
  process_ = inits ? "/proc/1" : "/proc/self";
  namespace_ = host_namespace_ = inits ? inits : own_namespace_;
}

Reason NetworkReader::read_host(TextBuffer& buffer) {
  int error = host_file_.read(buffer, [&] { return Path{process_, "/net/dev"}; });
  return error ? Reason(Reason::kHostFile, error, "net/dev") : Reason();
}

// The file is opened for each reading, because an open one would keep the namespace and its interfaces alive.
Reason NetworkReader::read_workload(TextBuffer& buffer) {
  std::string list = owner_.pid ? std::to_string(owner_.pid) : "";
  for (const std::string& path : owner_.pid_lists) {
    if (list.empty()) list = read_file(path).value_or("");
  }
  std::string_view pids = list;
  for (std::string process; !(process = take_process(pids)).empty();) {
    ino_t space = namespace_of(process);
    if (space == 0 && has_gone(errno)) continue;
    if (space == 0) return {Reason::kProcessFile, errno, "/proc/PID/ns/net"};
    if (space == host_namespace_) return Reason::kSharedNetwork;
    // One sandboxed process does not give its whole cgroup a network.
    std::string_view others = space == namespace_ ? "" : pids;
    for (std::string other; !(other = take_process(others)).empty();) {
      ino_t others_space = namespace_of(other);
      if (others_space != 0 && others_space == host_namespace_) return Reason::kSharedNetwork;
      // Leaving a namespace and coming back to it would add its whole count to the totals again.
      if (others_space != 0 && others_space == namespace_)
        std::tie(process, space) = std::pair(other, others_space);
    }

    int error = buffer.read_once(Path{process, "/net/dev"}.c_str(), -1, kLongLineBytes);
    if (namespace_of(process) != space) continue;
    if (error) return {Reason::kProcessFile, error, "/proc/PID/net/dev"};
    if (space != namespace_) interfaces_.forget_interfaces();
    namespace_ = space;
    process_ = process;
    return {};
  }
  return Reason::kNoProcessInNetwork;
}

int NetworkReader::list_links(std::vector<Link>& links) const {
  return read_links(namespace_ == own_namespace_ ? "" : process_ + "/ns/net", links);
}

}  // namespace isometer
