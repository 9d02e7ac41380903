#pragma once

#include <optional>

#include "launcher/cgroups.h"
#include "launcher/channel.h"
#include "launcher/child.h"
#include "launcher/file_locks.h"
#include "launcher/relay.h"
#include "launcher/state_directory.h"
#include "launcher/vacate.h"
#include "launcher/workload.h"

namespace isometer {

// Serves the owner's commands, which lib/launcher/protocol.ts lists, and cleans up when the owner goes.
class Session {
 public:
  // The owner's socket follows the descriptors that are meant for the workload.
  explicit Session(int socket);
  void run();

 private:
  void wait_for_events(int64_t wake_ns);
  void serve(const Command& command);
  bool describe_child(const Command& command);
  bool arrange_cgroups(const Command& command);
  bool control_workload(const Command& command);
  void leave_process_group();
  void leave_session();
  void fork_workload();
  void answer_sync(const Command& command);
  void announce_progress();
  // The workload's, once its log is complete.
  const std::optional<Event>& exit_report();
  // Returns when to try again, if the exit report is still to be written.
  int64_t save_exit();
  void greet_new_owner();
  bool outlives_owner() const;
  void clean_up();

  Channel channel_;
  UniqueFd child_exits_;
  ChildSpec spec_;
  OwnedCgroups cgroups_;
  Workload workload_{cgroups_};
  VacatedCgroup vacated_;
  StateDirectory state_;
  FileLocks locks_;
  Relay relay_;
  std::optional<Event> exit_report_;
  // The first failure since the last `sync`.
  std::optional<Event> failure_;
  int workload_descriptors_;
  bool limitation_announced_ = false;
  bool exit_announced_ = false;
  bool exit_saved_ = false;
  bool done_ = false;
};

}  // namespace isometer
