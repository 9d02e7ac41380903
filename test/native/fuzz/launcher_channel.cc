// The launcher's side of its protocol, and the steal time that it reads.
// test/properties/launcher.test.ts has both sides of the protocol together.
#include <algorithm>

#include "fuzz.h"
#include "launcher/channel.cc"
#include "launcher/task_clock.cc"
#include "os/files.cc"
#include "os/seccomp.cc"

using namespace isometer;

namespace {

std::vector<Command> commands_in(std::string_view text, size_t bytes_per_read) {
  std::vector<Command> commands;
  CommandParser parser;
  for (size_t at = 0; at < text.size(); at += bytes_per_read) {
    parser.add(text.substr(at, bytes_per_read));
    while (auto command = parser.next()) commands.push_back(*command);
  }
  return commands;
}

std::string unescape_json(std::string_view json) {
  std::string text;
  for (size_t at = 0; at < json.size(); at++) {
    EXPECT(static_cast<unsigned char>(json[at]) >= ' ' && json[at] != '"');
    if (json[at] != '\\') {
      text += json[at];
      continue;
    }
    EXPECT(json.substr(at, 4) == "\\u00");
    text += static_cast<char>(std::stoi(std::string(json.substr(at + 4, 2)), nullptr, 16));
    at += 5;
  }
  return text;
}

}  // namespace

void parse_any_text(std::string_view text) {
  EXPECT(parse_steal_ticks(std::string(text)) == 0 || text.starts_with("cpu"));
  EXPECT(commands_in(text, 7) == commands_in(text, text.size()));

  constexpr std::string_view kStart = R"({"event":")", kEnd = "\"}\n";
  std::string line = Event(text).line();
  EXPECT(line.starts_with(kStart) && line.ends_with(kEnd));
  EXPECT(unescape_json(line.substr(kStart.size(), line.size() - kStart.size() - kEnd.size())) == text);
}

void parse_valid_files(FuzzedDataProvider& values) {
  int64_t steal = any_count(values);
  EXPECT(parse_steal_ticks(keyed_line("cpu  1 2 3 4 5 6 7", steal, " 9 10\ncpu0 1 1 1 1 1 1 1 1\n")) ==
         steal);

  std::vector<Command> commands(values.ConsumeIntegralInRange(0, 4));
  std::string text;
  for (Command& command : commands) {
    command.resize(values.ConsumeIntegralInRange(0, 12));
    text += std::to_string(command.size()) + '\0';
    for (std::string& field : command) {
      field = values.ConsumeRandomLengthString();
      std::erase(field, '\0');
      text += field + '\0';
    }
  }
  EXPECT(commands_in(text, values.ConsumeIntegralInRange(1, 64)) == commands);
}
