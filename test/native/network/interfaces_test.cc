#include "network/interfaces.h"

#include <doctest/doctest.h>

#include <cerrno>

#include "../children.h"

using namespace isometer;

namespace {

const std::string kHeading = "Inter-|   Receive    |  Transmit\n face |bytes    packets|bytes    packets\n";
const Link kLoopback{.index = 1, .name = "lo", .is_loopback = true};

Link pair_end(int index, const char* name) {
  return {.index = index, .name = name, .kind = "veth", .has_lower = true, .leaves_namespace = true};
}

struct Namespace {
  std::vector<Link> links;
  int error = 0;
  Interfaces interfaces{true, [this](std::vector<Link>& listed) {
                          listed = links;
                          return error;
                        }};
  Children children{Family::kInterface};
  Row totals;

  // Returns the total of bytes received.
  double read(std::initializer_list<std::pair<std::string, int>> received) {
    std::string text = kHeading;
    for (auto [name, bytes] : received)
      text += name + ": " + std::to_string(bytes) + " 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0\n";
    totals.clear();
    REQUIRE(interfaces.parse(text, totals, children.next()));
    return totals[kReceivedBytes];
  }
};

}  // namespace

TEST_CASE("each column of net/dev goes to its metric") {
  Namespace space;
  space.links = {{.index = 2, .name = "eth0"}};
  REQUIRE(space.interfaces.parse(kHeading + "  eth0:1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n", space.totals,
                                 space.children.next()));
  for (auto [metric, count] : {std::pair{kReceivedBytes, 1},
                               {kReceivedPackets, 2},
                               {kReceiveErrors, 3},
                               {kReceiveDrops, 4},
                               {kSentBytes, 9},
                               {kSentPackets, 10},
                               {kSendErrors, 11},
                               {kSendDrops, 12}}) {
    CHECK(space.children.value("eth0", metric) == count);
    CHECK(space.totals[metric] == count);
  }
  std::vector<InterfaceStats> interfaces;
  for (const std::string& text : {std::string(), kHeading + "eth0 1\n", kHeading + "eth0: 1 2 3\n"})
    CHECK_FALSE(parse_net_dev(text, interfaces));
}

TEST_CASE("only the outermost links count") {
  using Indexes = std::vector<int>;
  const Link bridge{.index = 7, .kind = "bridge"}, tunnel{.index = 8, .kind = "tun"};
  const Link vlan{.index = 9, .kind = "vlan", .has_lower = true}, bond{.index = 4, .kind = "bond"};
  const Link card{.index = 2, .master = 4}, second_card{.index = 3, .master = 4};
  const Link uplink = pair_end(5, "eth0"), downlink = pair_end(6, "veth12ab");
  CHECK(outer_links({kLoopback, bridge, tunnel, vlan, bond, uplink, downlink, card, second_card}, true) ==
        Indexes{2, 3});
  CHECK(outer_links({card, {.index = 4}}, true) == Indexes{4});
  CHECK(outer_links({kLoopback, bridge, tunnel, vlan, uplink, downlink}, true) == Indexes{5});
  CHECK(outer_links({kLoopback, card, uplink, downlink}, false) == Indexes{2, 5});
  CHECK(outer_links({kLoopback, tunnel, downlink}, false) == Indexes{6});
  CHECK(outer_links({kLoopback, bridge, tunnel}, false) == Indexes{8});
  CHECK(outer_links({kLoopback, bridge}, false).empty());
}

TEST_CASE("totals neither fall nor count twice as interfaces come, go, restart and change their names") {
  Namespace space;
  space.links = {kLoopback, {.index = 2, .name = "a"}, {.index = 3, .name = "b"}};
  CHECK(space.read({{"lo", 5}, {"a", 100}, {"b", 1000}}) == 1100);
  // A list that changes while it is read can miss a line.
  CHECK(space.read({{"lo", 5}, {"a", 110}}) == 1110);
  CHECK(space.read({{"lo", 5}, {"a", 110}, {"b", 1001}}) == 1111);
  uint64_t key = space.children.key("b");
  space.links[2].name = "c";
  CHECK(space.read({{"lo", 5}, {"a", 109}, {"c", 1002}}) == 1112);
  CHECK(space.children.key("c") == key);
  CHECK(space.read({{"lo", 5}, {"a", 110}, {"c", 3}}) == 1115);
  CHECK(space.children.key("c") != key);
  space.links[1].index = 4;
  space.links.pop_back();
  CHECK(space.read({{"lo", 5}, {"a", 100}}) == 1215);
  CHECK(space.children.names() == "lo a");
}

TEST_CASE("where links cannot be listed, there are totals only while one interface is in use") {
  Namespace space;
  space.links = {kLoopback, {.index = 2, .name = "a"}, {.index = 3, .name = "b", .kind = "bridge"}};
  space.error = EMFILE;
  CHECK(space.read({{"lo", 5}, {"a", 100}, {"b", 0}}) == 100);
  CHECK(std::isnan(space.read({{"lo", 5}, {"a", 110}, {"b", 10}})));
  CHECK(space.totals.absence(kSentBytes) == Reason(Reason::kLinksUnknown, EMFILE));
  CHECK(space.children.value("b", kReceivedBytes) == 10);
  space.error = 0;
  CHECK(space.read({{"lo", 5}, {"a", 120}, {"b", 20}}) == 120);
}
