#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "proc/member.h"

namespace isometer {

// Counts what reaped processes used, once each. There are two ways to learn it, and each can be too low:
//  - What each process had used when it was last read. This misses its final moments, and the processes that
//    were never read.
//  - What its parent reports for the children that it has reaped. This is rounded down to ticks, and misses
//    those that "escaped": reaped by a process that is no member, or by nobody because SIGCHLD is ignored.
// So when a member goes, its parent is expected to report at least as much. What a parent reports beyond that
// is its `unseen`. The sum of every member's `own` and `unseen` is then all that was used.
class Ledger {
 public:
  // What a member has reaped as of now, or nothing if that cannot be read. An unknown counter is huge.
  using ReadReaped = std::function<std::optional<Counts>(Member&)>;
  // Adds a member to the list that `balance` was given, unless it is there.
  using NoteChange = std::function<void(Member&)>;

  Ledger(ReadReaped read_reaped, NoteChange note_change)
      : read_reaped_(std::move(read_reaped)), note_change_(std::move(note_change)) {}

  // What the reading was like.
  struct Conditions {
    // A member was being reaped, so its totals may not have reached its parent yet.
    bool saw_reaping_in_progress = false;
    // Records were lost, so a member with no parent may have had one that we missed.
    bool may_lack_parents = false;
  };

  // Call it after each reading, with every member whose counts changed or that went. No member may count as
  // present whose totals are in its parent's `reaped`.
  void balance(const std::vector<Member*>& changed, Conditions conditions);

 private:
  struct Debtor {
    Member* member;
    // A child that is reaped just after its reaper was read turns up a reading later.
    bool has_another_chance;
  };

  void hand_up(const std::vector<Member*>& changed, Conditions conditions);
  void move_debt_to_ancestors(Member& debtor);
  bool write_off_escapes(Member& debtor);

  ReadReaped read_reaped_;
  NoteChange note_change_;
  // The members that are expected to report more than they have.
  std::vector<Debtor> debtors_;
  // What any member may yet report, for processes whose parent was missed in this reading and in the last.
  Counts strays_{};
  Counts earlier_strays_{};
};

}  // namespace isometer
