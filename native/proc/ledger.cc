#include "proc/ledger.h"

#include <queue>

namespace isometer {
namespace {

Counts debt_of(const Member& member) { return member.explained.beyond(member.reaped); }
Counts gain_of(const Member& member) { return member.reaped.beyond(member.explained); }

// How much more a member may have reaped than `reaped` says, since /proc rounds the two times down to ticks.
// The kernel divides CPU time between them anew at each reading, so they prove nothing by themselves.
Counts rounding_of(const Counts& reaped) {
  bool has_reaped = reaped[kMinorFaultCount] > 0 || reaped[kCpuNanos] > 0;
  return has_reaped ? Counts{{2 * kNanosPerTick, 2 * kNanosPerTick, 2 * kNanosPerTick}} : Counts{};
}

// Takes from `from` as much as it and `wanted` both have, and returns that.
Counts draw(Counts& from, const Counts& wanted) {
  Counts drawn = from.at_most(wanted);
  from -= drawn;
  return drawn;
}

}  // namespace

// Children go before their parents, so that a long line of them is climbed once.
void Ledger::hand_up(const std::vector<Member*>& changed, Conditions conditions) {
  auto is_older = [](const Member* left, const Member* right) { return left->id < right->id; };
  std::priority_queue<Member*, std::vector<Member*>, decltype(is_older)> gone;
  for (Member* member : changed) {
    if (member->is_gone) gone.push(member);
  }
  while (!gone.empty()) {
    Member& child = *gone.top();
    gone.pop();
    Counts total = child.own + child.reaped.at_least(child.explained);
    Counts more = total - std::exchange(child.handed_up, total);
    if (!more.any() || child.has_left) continue;
    Member* parent = child.parent;
    if (!parent) {
      if (conditions.may_lack_parents) strays_ += more;
      continue;
    }
    // An exact figure that comes late explains what the parent has already reported.
    if (child.was_handed_up) more -= draw(parent->unseen, more);
    parent->explained += more;
    parent->has_descendant_outside |= child.has_descendant_outside;
    note_change_(*parent);
    if (parent->is_gone) {
      gone.push(parent);
    } else {
      debtors_.push_back({parent, true});
    }
  }
}

// An orphan is reaped by an ancestor, and can be gone before it is seen to be one.
void Ledger::move_debt_to_ancestors(Member& debtor) {
  for (Member* ancestor = debtor.parent; ancestor && debt_of(debtor).any(); ancestor = ancestor->parent) {
    if (!ancestor->is_gone)
      ancestor->explained += draw(debtor.explained, debt_of(debtor).at_most(gain_of(*ancestor)));
  }
}

// Either a child escaped, or it was reaped just after its reaper was read. To tell which, the debtor and its
// ancestors are read again, in that order: totals only move up, so it misses none. Without this, the same
// amount of what they reap later would be missed. Returns false if it has to be tried again.
bool Ledger::write_off_escapes(Member& debtor) {
  Counts excess = debt_of(debtor);
  std::vector<std::pair<Member*, Counts>> shares;
  for (Member* reaper = &debtor; reaper && excess.any(); reaper = reaper->parent) {
    if (reaper->is_gone) continue;
    std::optional<Counts> reaped = read_reaped_(*reaper);
    if (!reaped) return false;
    Counts most = reaped->at_least(reaper->reaped) + rounding_of(*reaped);
    shares.emplace_back(reaper,
                        draw(excess, most.beyond(reaper == &debtor ? debtor.reaped : reaper->explained)));
  }
  debtor.explained -= debt_of(debtor);
  for (auto& [reaper, share] : shares) reaper->explained += share;
  return true;
}

void Ledger::balance(const std::vector<Member*>& changed, Conditions conditions) {
  earlier_strays_ = std::exchange(strays_, {});
  hand_up(changed, conditions);

  // Children come before their parents, and each member once.
  std::ranges::sort(debtors_, std::greater(), [](const Debtor& debtor) {
    return std::pair(debtor.member->id, debtor.has_another_chance);
  });
  debtors_.erase(std::ranges::unique(debtors_, {}, &Debtor::member).begin(), debtors_.end());
  std::erase_if(debtors_, [&](Debtor& debtor) {
    Member& member = *debtor.member;
    if (member.is_gone) return true;
    move_debt_to_ancestors(member);
    Counts excess = debt_of(member).beyond(rounding_of(member.reaped));
    excess[kUserNanos] = excess[kSystemNanos] = 0;
    if (excess.any() && (conditions.saw_reaping_in_progress || !write_off_escapes(member))) return false;
    return !std::exchange(debtor.has_another_chance, false);
  });

  for (Member* member : changed) {
    Counts gain = gain_of(*member);
    member->explained += gain;
    gain -= draw(earlier_strays_, gain);
    gain -= draw(strays_, gain);
    if (!member->has_descendant_outside) member->unseen += gain;
    member->was_handed_up = member->is_gone;
  }
}

}  // namespace isometer
