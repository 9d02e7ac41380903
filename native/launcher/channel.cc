#include "launcher/channel.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace isometer {

void CommandParser::add(std::string_view bytes) {
  for (size_t end; (end = bytes.find('\0')) != std::string_view::npos; bytes.remove_prefix(end + 1)) {
    field_ += bytes.substr(0, end);
    if (missing_ == 0) {
      missing_ = strtoul(field_.c_str(), nullptr, 10);
    } else {
      partial_.push_back(std::move(field_));
      missing_--;
    }
    field_.clear();
    if (missing_ == 0) whole_.push_back(std::exchange(partial_, {}));
  }
  field_ += bytes;
}

std::optional<Command> CommandParser::next() {
  if (whole_.empty()) return std::nullopt;
  Command command = std::move(whole_.front());
  whole_.pop_front();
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
  parser_ = {};
}

void Channel::receive() {
  char buffer[4096];
  ssize_t length = read(fd(), buffer, sizeof buffer);
  if (length > 0) {
    parser_.add({buffer, static_cast<size_t>(length)});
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
