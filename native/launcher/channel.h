#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "os/unique_fd.h"

namespace isometer {

// A command's name, then its arguments.
using Command = std::vector<std::string>;

// Takes one command off the front of `input`: a field count, then the fields, each ended by a NUL.
std::optional<Command> take_command(std::string& input);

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
  std::optional<Command> next() { return take_command(input_); }
  void send(const Event& event) const;

 private:
  UniqueFd socket_;
  std::string input_;
};

}  // namespace isometer
