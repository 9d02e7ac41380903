#include "launcher/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>

namespace isometer {

std::optional<Command> take_command(std::string& input) {
  size_t end = input.find('\0');
  if (end == std::string::npos) return std::nullopt;
  Command command;
  for (size_t remaining = strtoul(input.c_str(), nullptr, 10); remaining > 0; remaining--) {
    size_t start = end + 1;
    end = input.find('\0', start);
    if (end == std::string::npos) return std::nullopt;
    command.emplace_back(input, start, end - start);
  }
  input.erase(0, end + 1);
  return command;
}

void Event::add_key(std::string_view key) {
  text_ += text_.empty() ? "{\"" : ",\"";
  text_.append(key).append("\":");
}

Event& Event::with(std::string_view key, std::string_view text) {
  add_key(key);
  text_ += '"';
  for (unsigned char byte : text) {
    if (byte < ' ' || byte == '"' || byte == '\\') {
      char escaped[8];
      snprintf(escaped, sizeof escaped, "\\u%04x", byte);
      text_ += escaped;
    } else {
      text_ += static_cast<char>(byte);
    }
  }
  text_ += '"';
  return *this;
}

Event& Event::with(std::string_view key, int64_t number) {
  add_key(key);
  text_ += std::to_string(number);
  return *this;
}

void Channel::attach(int fd) {
  fcntl(fd, F_SETFD, FD_CLOEXEC);
  socket_.reset(fd);
  input_.clear();
}

void Channel::receive() {
  char buffer[4096];
  ssize_t length = read(fd(), buffer, sizeof buffer);
  if (length > 0) {
    input_.append(buffer, length);
  } else {
    socket_.reset();
  }
}

void Channel::send(const Event& event) const {
  if (!connected()) return;
  std::string line = event.line();
  ::send(fd(), line.data(), line.size(), MSG_NOSIGNAL);
}

}  // namespace isometer
