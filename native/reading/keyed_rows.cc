#include "reading/keyed_rows.h"

#include <algorithm>
#include <utility>

namespace isometer {
namespace {

template <typename Tables>
auto* find_table(Tables& tables, Family family) {
  auto found = std::ranges::find(tables, family, &FamilyColumns::family);
  return found == tables.end() ? nullptr : &*found;
}

}  // namespace

KeyedRows::KeyedRows(const std::vector<FamilyColumns>& families) {
  for (const FamilyColumns& columns : families) tables_.push_back({columns, {}, {}});
}

bool KeyedRows::wants(Family family) const { return find_table(tables_, family) != nullptr; }

bool KeyedRows::knows(Family family, uint64_t key) const {
  const Table* table = find_table(tables_, family);
  return table && table->children.contains(key);
}

void KeyedRows::add(Family family, uint64_t key, std::string_view name, const Row& row, pid_t pid) {
  Table* table = find_table(tables_, family);
  if (!table) return;
  const MetricSet& placeholders = table->placeholders;
  if (placeholders.any() && placeholders == metric_set(table->metrics))
    return fail(family, Reason::kNotInGvisor);
  Child& child = table->children[key];
  child.is_listed = true;
  child.pid = pid;
  if (!name.empty() && name != child.name) {
    child.name = name;
    child.has_news = true;
  }
  child.values.resize(table->metrics.size());
  child.absences.resize(table->metrics.size());
  for (size_t column = 0; column < table->metrics.size(); column++) {
    Metric metric = table->metrics[column];
    child.values[column] = placeholders[metric] ? kAbsent : row[metric];
    if (!std::isnan(child.values[column])) continue;
    Reason absence = placeholders[metric] ? Reason::kNotInGvisor : row.absence(metric);
    child.has_news |= std::exchange(child.absences[column], absence) != absence;
  }
}

void KeyedRows::fail(Family family, Reason reason) {
  if (Table* table = find_table(tables_, family)) table->failure = reason;
}

void KeyedRows::begin_reading() {
  for (Table& table : tables_) {
    table.failure = {};
    for (auto entry = table.children.begin(); entry != table.children.end();) {
      Child& child = entry->second;
      // One that has been published stays until its end has been published too.
      bool stays = std::exchange(child.is_listed, false) || child.number != 0;
      entry = stays ? std::next(entry) : table.children.erase(entry);
    }
  }
}

}  // namespace isometer
