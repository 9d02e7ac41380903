#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace isometer {

struct Account {
  std::string name;
  std::string home;
  uid_t uid;
  gid_t gid;
  std::vector<gid_t> groups;
};

// A user is found by name, else by number. All these go through NSS, so they can wait on the network.
std::optional<Account> find_user(const std::string& user);
std::optional<std::string> find_user_name(uid_t uid);
std::optional<gid_t> find_group(const std::string& name);

}  // namespace isometer
