#include "network/links.h"

#include <fcntl.h>
#include <linux/rtnetlink.h>
#include <net/if_arp.h>
#include <sched.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <thread>

#include "os/unique_fd.h"

namespace isometer {
namespace {

// IFLA_PARENT_DEV_NAME, which headers before Linux 5.16 lack.
constexpr int kParentDeviceName = 56;

// The start of `bytes` as a `Value`, filled up with zeros.
template <typename Value>
Value value_at(std::string_view bytes) {
  Value value{};
  bytes.copy(reinterpret_cast<char*>(&value), sizeof value);
  return value;
}

std::string_view after(std::string_view bytes, size_t length) {
  return bytes.substr(std::min<size_t>(NLMSG_ALIGN(length), bytes.size()));
}

std::string string_at(std::string_view bytes) { return std::string(bytes.substr(0, bytes.find('\0'))); }

template <typename Visit>
void for_each_attribute(std::string_view bytes, Visit visit) {
  for (rtattr header; (header = value_at<rtattr>(bytes)).rta_len >= sizeof header;) {
    visit(header.rta_type & NLA_TYPE_MASK, after(bytes.substr(0, header.rta_len), sizeof header));
    bytes = after(bytes, header.rta_len);
  }
}

Link parse_link(std::string_view message) {
  auto info = value_at<ifinfomsg>(message);
  Link link{.index = info.ifi_index, .is_loopback = info.ifi_type == ARPHRD_LOOPBACK};
  for_each_attribute(after(message, sizeof info), [&](int type, std::string_view value) {
    if (type == IFLA_IFNAME) link.name = string_at(value);
    if (type == IFLA_MASTER) link.master = value_at<int>(value);
    if (type == IFLA_LINK) link.has_lower = value_at<int>(value) != link.index;
    if (type == IFLA_LINK_NETNSID) link.leaves_namespace = true;
    if (type == kParentDeviceName) link.has_device = true;
    if (type != IFLA_LINKINFO) return;
    for_each_attribute(value, [&](int inner_type, std::string_view inner) {
      if (inner_type == IFLA_INFO_KIND) link.kind = string_at(inner);
    });
  });
  return link;
}

// A socket belongs to the namespace that it was made in, so a thread enters that for just as long.
int open_socket(const std::string& path, UniqueFd& opened) {
  int error = 0;
  auto open_here = [&] {
    opened = UniqueFd(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC, NETLINK_ROUTE));
    if (!opened) error = errno;
  };
  auto open_there = [&] {
    UniqueFd space(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (space && setns(space.get(), CLONE_NEWNET) == 0) return open_here();
    error = errno;
  };
  try {
    path.empty() ? open_here() : std::thread(open_there).join();
  } catch (const std::system_error& failure) {
    error = failure.code().value();
  }
  return error;
}

bool is_hardware(const Link& link) {
  bool is_driven = link.has_device || link.kind.empty() || link.kind == "ipoib";
  return is_driven && !link.is_loopback && !link.has_lower;
}

// The lower the rank, the further out a link is. Only those of the lowest rank that a namespace has count.
enum Rank { kHardware, kToParentNamespace, kToChildNamespace, kTunnel, kInner };

Rank rank_of(const Link& link, const std::vector<Link>& links, bool is_host) {
  if (is_hardware(link)) {
    // Hyper-V's interface and virtio's failover include the traffic of the hardware that belongs to them.
    auto master = link.master ? std::ranges::find(links, link.master, &Link::index) : links.end();
    return master != links.end() && is_hardware(*master) ? kInner : kHardware;
  }
  if (link.leaves_namespace) {
    // Only its name tells a runtime's end of a pair from the container's.
    for (std::string_view prefix : {"veth", "cali", "lxc"}) {
      if (link.name.starts_with(prefix)) return kToChildNamespace;
    }
    // A container may have been given hardware beside its pair.
    return is_host ? kToParentNamespace : kHardware;
  }
  return link.kind == "tun" || link.kind == "wireguard" ? kTunnel : kInner;
}

}  // namespace

int parse_links(std::string_view datagram, std::vector<Link>& links) {
  while (!datagram.empty()) {
    auto header = value_at<nlmsghdr>(datagram);
    if (header.nlmsg_len < sizeof header || header.nlmsg_len > datagram.size()) return EBADMSG;
    std::string_view message = after(datagram.substr(0, header.nlmsg_len), sizeof header);
    if (header.nlmsg_type == NLMSG_DONE || header.nlmsg_type == NLMSG_ERROR) {
      int status = value_at<int>(message);
      return status <= 0 && status > -4096 ? -status : EBADMSG;
    }
    if (header.nlmsg_type == RTM_NEWLINK) links.push_back(parse_link(message));
    datagram = after(datagram, header.nlmsg_len);
  }
  return EAGAIN;
}

int read_links(const std::string& path, std::vector<Link>& links) {
  // The kernel fills no datagram of a dump beyond this.
  constexpr size_t kDatagramBytes = 32768;
  UniqueFd netlink;
  if (int error = open_socket(path, netlink)) return error;
  struct {
    nlmsghdr header;
    ifinfomsg info;
  } request{{sizeof request, RTM_GETLINK, NLM_F_REQUEST | NLM_F_DUMP, 1, 0}, {}};
  if (send(netlink.get(), &request, sizeof request, 0) < 0) return errno;
  std::vector<char> bytes(kDatagramBytes);
  int status = EAGAIN;
  while (status == EAGAIN) {
    ssize_t length = TEMP_FAILURE_RETRY(recv(netlink.get(), bytes.data(), bytes.size(), 0));
    if (length <= 0) return length < 0 ? errno : EBADMSG;
    status = parse_links({bytes.data(), static_cast<size_t>(length)}, links);
  }
  return status;
}

std::vector<int> outer_links(const std::vector<Link>& links, bool is_host) {
  std::vector<int> outer;
  Rank lowest = kTunnel;
  for (const Link& link : links) {
    Rank rank = rank_of(link, links, is_host);
    if (rank < lowest) outer.clear();
    lowest = std::min(lowest, rank);
    if (rank == lowest) outer.push_back(link.index);
  }
  return outer;
}

}  // namespace isometer
