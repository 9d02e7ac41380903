#include "network/interfaces.h"

#include <algorithm>
#include <cerrno>

#include "reading/text.h"

namespace isometer {
namespace {

constexpr size_t kCountsEachWay = kTrafficMetrics.size() / 2;

double bytes_of(const Traffic& traffic) { return traffic[0] + traffic[kCountsEachWay]; }

void fill(Row& row, const Traffic& traffic) {
  for (size_t at = 0; at < traffic.size(); at++) row[kTrafficMetrics[at]] = traffic[at];
}

}  // namespace

bool parse_net_dev(std::string_view text, std::vector<InterfaceStats>& interfaces) {
  constexpr size_t kColumnsEachWay = 8;
  interfaces.clear();
  if (!take_line(text).starts_with("Inter-|")) return false;
  take_line(text);
  while (!text.empty()) {
    std::string_view line = take_line(text);
    size_t colon = line.rfind(':');
    if (colon == line.npos) return false;
    std::string_view name = line.substr(0, colon);
    InterfaceStats& stats = interfaces.emplace_back(InterfaceStats{take_word(name), {}});
    line.remove_prefix(colon + 1);
    for (size_t column = 0; column < kColumnsEachWay + kCountsEachWay; column++) {
      double count = take_count(line);
      if (std::isnan(count)) return false;
      size_t way = column / kColumnsEachWay, place = column % kColumnsEachWay;
      if (place < kCountsEachWay) stats.traffic[way * kCountsEachWay + place] = count;
    }
  }
  return true;
}

bool Interfaces::parse(std::string_view net_dev, Row& totals, KeyedRows& children) {
  if (!parse_net_dev(net_dev, listed_)) return false;
  if (must_identify_ || !has_same_interfaces()) identify();
  // With one interface in use there is nothing to tell apart, so its kind need not be known.
  auto is_in_use = [](const InterfaceStats& stats) {
    return stats.name != "lo" && bytes_of(stats.traffic) > 0;
  };
  bool can_add_up = !links_error_ || std::ranges::count_if(listed_, is_in_use) <= 1;
  for (const auto& [name, traffic] : listed_) {
    Interface& interface = known_.find(name)->second;
    // Some drivers start again from 0 when the link comes up. Others let a count slip back a little.
    if (interface.key == 0 || bytes_of(traffic) < bytes_of(interface.traffic) / 2) {
      interface.key = ++last_key_;
      interface.traffic = interface.added_up = {};
    }
    for (size_t at = 0; at < traffic.size(); at++) {
      interface.traffic[at] = std::max(interface.traffic[at], traffic[at]);
      if (can_add_up && interface.is_outer) totals_[at] += interface.traffic[at] - interface.added_up[at];
    }
    if (can_add_up) interface.added_up = interface.traffic;
    Row row;
    fill(row, interface.traffic);
    children.add(Family::kInterface, interface.key, name, row);
  }
  if (!can_add_up) totals.explain(metric_set(kTrafficMetrics), {Reason::kLinksUnknown, links_error_});
  if (can_add_up && list_links_) fill(totals, totals_);
  return true;
}

bool Interfaces::has_same_interfaces() const {
  return listed_.size() == known_.size() && std::ranges::all_of(listed_, [&](const InterfaceStats& stats) {
           auto known = known_.find(stats.name);
           return known != known_.end() && bytes_of(stats.traffic) >= bytes_of(known->second.traffic);
         });
}

// An interface that was renamed, or that a reading missed, must not bring its whole count into the totals
// again. So interfaces are followed by their indexes where those are known.
void Interfaces::identify() {
  std::vector<Link> links;
  links_error_ = list_links_ ? list_links_(links) : 0;
  if (links_error_) links.clear();
  std::vector<int> outer = outer_links(links, is_host_);
  std::map<int, Interface> by_index;
  for (const auto& [name, interface] : known_) by_index[interface.index] = interface;

  ByName identified;
  for (const Link& link : links) {
    auto same_name = known_.find(link.name);
    bool lacked_index = same_name != known_.end() && same_name->second.index == 0;
    Interface interface = lacked_index ? same_name->second : by_index[link.index];
    interface.index = link.index;
    interface.is_outer = std::ranges::count(outer, link.index) > 0;
    identified[link.name] = interface;
  }
  must_identify_ = links_error_ != 0 && links_error_ != EPERM;
  for (const InterfaceStats& stats : listed_) {
    if (identified.contains(stats.name)) continue;
    // There are no links, or this one has been renamed or removed since the text was read.
    must_identify_ |= !links.empty();
    auto same_name = known_.find(stats.name);
    Interface interface = same_name == known_.end() ? Interface() : same_name->second;
    interface.is_outer = links.empty() && stats.name != "lo";
    identified.emplace(stats.name, interface);
  }
  known_ = std::move(identified);
}

}  // namespace isometer
