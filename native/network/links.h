#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace isometer {

// What rtnetlink(7) says of one interface.
struct Link {
  int index = 0;
  std::string name = {};
  // The type of a virtual interface, such as `veth` or `bridge`.
  std::string kind = {};
  bool is_loopback = false;
  bool has_device = false;
  // Whether it is built on another interface, or paired with one, and whether that is in another namespace.
  bool has_lower = false;
  bool leaves_namespace = false;
  // The index of the bridge, bond or other interface that it belongs to, or 0.
  int master = 0;
};

// Adds the links of one datagram of an RTM_GETLINK dump. Returns EAGAIN if more follow, 0, or an errno.
int parse_links(std::string_view datagram, std::vector<Link>& links);

// Lists the links of the namespace at `path`, such as /proc/PID/ns/net. Entering one takes CAP_SYS_ADMIN. An
// empty path means our own. Returns 0 or an errno.
int read_links(const std::string& path, std::vector<Link>& links);

// The indexes of the links at which traffic enters and leaves the namespace. A packet may pass a bridge, a
// bond, a VLAN and a tunnel on its way, but only one of these.
std::vector<int> outer_links(const std::vector<Link>& links, bool is_host);

}  // namespace isometer
