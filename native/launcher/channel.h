#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

// A command's name, then its arguments.
using Command = std::vector<std::string>;

// Finds commands in bytes that arrive in any pieces. Each is a field count, then the fields, all ended by a
// NUL.
class CommandParser {
 public:
  void add(std::string_view bytes);
  std::optional<Command> next();

 private:
  std::deque<Command> whole_;
  Command partial_;
  std::string field_;
  // How many fields `partial_` still lacks. When none, `field_` is the next command's count.
  size_t missing_ = 0;
};

// One line of JSON for the owner.
class Event {
 public:
  explicit Event(std::string_view name) { with("event", name); }
  Event& with(std::string_view key, std::string_view text);
  Event& with(std::string_view key, int64_t number);
  std::string line() const { return text_ + "}\n"; }

 private:
  void add_key(std::string_view key);
  std::string text_;
};

// The socket to the owner. Events sent while there is no owner are dropped.
class Channel {
 public:
  void attach(int fd);
  int fd() const { return socket_.get(); }
  bool connected() const { return static_cast<bool>(socket_); }
  // Reads what has arrived. End of file disconnects.
  void receive();
  std::optional<Command> next() { return parser_.next(); }
  void send(const Event& event) const;

 private:
  UniqueFd socket_;
  CommandParser parser_;
};

}  // namespace isometer
