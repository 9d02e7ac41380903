#include "sampler/outbox.h"

#include <algorithm>
#include <utility>

namespace isometer {
namespace {

void drop_from(DeliveredTable& table, std::span<const uint32_t> targets) {
  auto is_dropped = [&](uint32_t target) { return std::ranges::binary_search(targets, target); };
  table.rows.drop_rows_of(targets);
  for (uint32_t target : targets) table.statuses.erase(target);
  std::erase_if(table.ended, is_dropped);
  std::erase_if(table.brief, [&](DeliveredTable::End end) { return is_dropped(end.child); });
}

void swap_tables(DeliveredTable& taken, DeliveredTable& pending) {
  taken.rows.clear();
  taken.rows.reserve(pending.rows.capacity());
  taken.statuses.clear();
  taken.ended.clear();
  std::swap(taken.rows, pending.rows);
  taken.statuses.swap(pending.statuses);
  taken.ended.swap(pending.ended);
  for (DeliveredTable::End end : pending.brief) taken.ended.push_back(end.child);
  pending.brief.clear();
}

}  // namespace

Delivery::Delivery(const RowLayout& layout) : own(layout.columns) {
  for (const FamilyColumns& family : layout.families) families.emplace_back(family.metrics.size());
}

void Outbox::publish(RowHeader header, Target& target) {
  newest_tick_ = std::max(newest_tick_, header.tick);
  Sample& sample = target.sample();
  std::vector<KeyedRows::Table>& families = sample.children.tables();
  for (size_t index = 0; index < families.size(); index++)
    publish_children(header, families[index], pending_.families[index]);

  auto is_absent = [](double value) { return std::isnan(value); };
  if (target.has_ended() && std::ranges::all_of(sample.values, is_absent)) return;
  if (!sample.values.empty()) add_row(pending_.own, header, sample.values);
  if (const TargetStatus* status = target.take_news()) pending_.own.statuses[header.target].status = *status;
}

void Outbox::publish_children(RowHeader parent, KeyedRows::Table& family, DeliveredTable& table) {
  if (family.failure) return;
  for (auto& [key, child] : family.children) {
    if (child.is_listed) {
      if (child.number == 0) child.number = ++last_child_;
      add_row(table, {parent.time_seconds, parent.tick, child.number}, child.values);
      if (std::exchange(child.has_news, false))
        table.statuses[child.number] = {{child.absences, {child.name}}, parent.target, child.pid};
    } else if (child.number > last_child_taken_) {
      table.brief.push_back({child.number, newest_tick_});
    } else if (child.number != 0) {
      table.ended.push_back(child.number);
    }
  }
  std::erase_if(family.children, [](const auto& entry) { return !entry.second.is_listed; });
}

void Outbox::add_row(DeliveredTable& table, RowHeader header, std::span<const double> values) {
  if (table.rows.size() == table.rows.capacity()) make_room(table);
  table.rows.push(header, values);
}

void Outbox::make_room(DeliveredTable& table) {
  Ring& rows = table.rows;
  // However small the buffer, the newest two ticks must fit.
  if (rows.size() == 0 || rows.header(0).tick >= newest_tick_ - 1)
    return rows.reserve(
        std::max({buffer_bytes_ / Ring::row_bytes(rows.columns()), 2 * rows.size(), size_t{2}}));

  int64_t tick = rows.drop_oldest_tick();
  // A slow target's row can arrive after the rest of its tick, and each table drops its own.
  if (tick > last_dropped_tick_) dropped_ticks_++;
  last_dropped_tick_ = std::max(last_dropped_tick_, tick);
  for (; !table.brief.empty() && table.brief.front().tick < tick; table.brief.pop_front()) {
    table.statuses.erase(table.brief.front().child);
    dropped_children_++;
  }
}

void Outbox::drop(std::span<const uint32_t> targets) {
  drop_from(pending_.own, targets);
  for (DeliveredTable& family : pending_.families) {
    std::vector<uint32_t> children;
    for (const auto& [child, status] : family.statuses) {
      if (std::ranges::binary_search(targets, status.parent)) children.push_back(child);
    }
    drop_from(family, children);
    dropped_children_ += children.size();
  }
}

bool Outbox::is_half_full() const {
  auto is_half_full = [](const DeliveredTable& table) {
    return table.rows.size() > 0 && 2 * table.rows.size() >= table.rows.capacity();
  };
  return is_half_full(pending_.own) || std::ranges::any_of(pending_.families, is_half_full);
}

void Outbox::when_ready(std::function<void()> callback) {
  if (auto displaced = std::exchange(callback_, std::move(callback))) displaced();
  if (is_ready_) announce();
}

void Outbox::announce() {
  is_ready_ = true;
  if (callback_) std::exchange(callback_, nullptr)();
}

void Outbox::take(Delivery& delivery) {
  swap_tables(delivery.own, pending_.own);
  for (size_t index = 0; index < pending_.families.size(); index++)
    swap_tables(delivery.families[index], pending_.families[index]);
  last_child_taken_ = last_child_;
  is_ready_ = false;
}

}  // namespace isometer
