#include "spawn/users.h"

#include <grp.h>
#include <pwd.h>

#include <cerrno>
#include <charconv>

namespace isometer {
namespace {

template <typename Entry, typename Key>
bool look_up(int (*function)(Key, Entry*, char*, size_t, Entry**), Key key, Entry& entry,
             std::string& storage) {
  Entry* found = nullptr;
  storage.resize(4096);
  while (function(key, &entry, storage.data(), storage.size(), &found) == ERANGE)
    storage.resize(storage.size() * 2);
  return found != nullptr;
}

}  // namespace

std::optional<Account> find_user(const std::string& user) {
  passwd entry{};
  std::string storage;
  uid_t uid = 0;
  auto [end, error] = std::from_chars(user.data(), user.data() + user.size(), uid);
  bool numeric = error == std::errc() && *end == '\0';
  if (!look_up(getpwnam_r, user.c_str(), entry, storage) &&
      !(numeric && look_up(getpwuid_r, uid, entry, storage))) {
    return std::nullopt;
  }
  Account account{entry.pw_name, entry.pw_dir, entry.pw_uid, entry.pw_gid, {}};
  int count = 32;
  do {
    account.groups.resize(count);
  } while (getgrouplist(entry.pw_name, entry.pw_gid, account.groups.data(), &count) < 0 &&
           count > static_cast<int>(account.groups.size()));
  account.groups.resize(count);
  return account;
}

std::optional<std::string> find_user_name(uid_t uid) {
  passwd entry{};
  std::string storage;
  if (!look_up(getpwuid_r, uid, entry, storage)) return std::nullopt;
  return entry.pw_name;
}

std::optional<gid_t> find_group(const std::string& name) {
  group entry{};
  std::string storage;
  if (!look_up(getgrnam_r, name.c_str(), entry, storage)) return std::nullopt;
  return entry.gr_gid;
}

}  // namespace isometer
