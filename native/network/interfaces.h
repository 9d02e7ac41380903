#pragma once

#include <array>
#include <functional>
#include <map>
#include <string>

#include "network/links.h"
#include "reading/keyed_rows.h"

namespace isometer {

constexpr std::array kTrafficMetrics = {kReceivedBytes, kReceivedPackets, kReceiveErrors, kReceiveDrops,
                                        kSentBytes,     kSentPackets,     kSendErrors,    kSendDrops};

// In the order of kTrafficMetrics.
using Traffic = std::array<double, kTrafficMetrics.size()>;

struct InterfaceStats {
  std::string_view name;
  Traffic traffic;
};

// Replaces `interfaces` with those of /proc/net/dev, which proc_pid_net(5) describes. False if it is
// malformed.
bool parse_net_dev(std::string_view text, std::vector<InterfaceStats>& interfaces);

// Turns successive texts of a namespace's net/dev into a child for each interface, and into totals. The
// totals add up what the outer links gain between readings, so they do not fall when an interface goes.
class Interfaces {
 public:
  // Fills the list, and returns 0 or an errno. It is called only when an interface has come or gone.
  using ListLinks = std::function<int(std::vector<Link>&)>;

  // Without `list_links` there are no totals.
  Interfaces(bool is_host, ListLinks list_links) : is_host_(is_host), list_links_(std::move(list_links)) {}

  // False if the text is malformed.
  bool parse(std::string_view net_dev, Row& totals, KeyedRows& children);

  // For when the next text is that of another namespace. The totals carry on.
  void forget_interfaces() { known_.clear(); }

 private:
  struct Interface {
    uint64_t key = 0;
    int index = 0;
    bool is_outer = false;
    Traffic traffic = {};
    // How much of it the totals have taken account of.
    Traffic added_up = {};
  };
  using ByName = std::map<std::string, Interface, std::less<>>;

  bool has_same_interfaces() const;
  void identify();

  bool is_host_;
  ListLinks list_links_;
  int links_error_ = 0;
  bool must_identify_ = false;
  std::vector<InterfaceStats> listed_;
  ByName known_;
  Traffic totals_ = {};
  uint64_t last_key_ = 0;
};

}  // namespace isometer
