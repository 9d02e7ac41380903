// The files of /proc/PID, as the addon and the launcher each read them.
#include "proc/proc_files.cc"

#include <algorithm>

#include "fuzz.h"
#include "launcher/processes.cc"
#include "os/seccomp.cc"

namespace isometer {

std::string every_file;
std::optional<std::string> read_file(const std::string&) { return every_file; }
bool write_file(const std::string&, std::string_view) { return false; }
std::vector<std::string> list_directories(const std::string&) { return {}; }

}  // namespace isometer

using namespace isometer;

void parse_any_text(std::string_view text) {
  if (auto stat = parse_process_stat(text)) EXPECT(stat->name.back() == '\0' && stat->live_threads() >= 0);
  if (auto memory = parse_process_memory(text)) EXPECT(memory->resident_pages >= 0);
  if (auto io = parse_process_io(text)) EXPECT(io->read_bytes >= 0 && io->write_bytes >= 0);
  if (auto switches = parse_context_switches(text))
    EXPECT(switches->voluntary >= 0 && switches->involuntary >= 0);
  if (auto schedstat = parse_schedstat(text)) EXPECT(schedstat->run_ns >= 0 && schedstat->wait_ns >= 0);
  EXPECT(parse_peak_rss_bytes(text).value_or(0) >= 0);
  EXPECT(parse_pss_bytes(text).value_or(0) >= 0);

  every_file = text;
  read_shown_status(1);
  // kill() takes 0 and below for whole groups.
  Pids pids = read_pids("");
  parse_children(text, pids);
  for (pid_t pid : pids) EXPECT(pid > 0);
}

static void parse_valid_stat(FuzzedDataProvider& values) {
  std::string name = values.ConsumeRandomLengthString(15);
  std::erase(name, '\0');
  char state = values.PickValueInArray({'R', 'S', 'D', 'Z', 'T', 't', 'X', 'I'});
  // By their numbers in proc_pid_stat(5).
  int64_t field[53];
  for (int64_t& value : field) value = any_count(values);
  for (int small : {4, 6, 20}) field[small] %= 1 << 22;
  field[8] = -1;
  field[19] = field[19] % 40 - 20;
  std::string text = "42 (" + name + ") " + state;
  for (int number = 4; number <= 52; number++) text += " " + std::to_string(field[number]);
  text += "\n";

  auto expect_right = [&](const ProcessStat& stat) {
    EXPECT(stat.name.data() == name && stat.state == state);
    EXPECT(stat.parent == field[4] && stat.session == field[6]);
    EXPECT(stat.minor_faults == field[10] && stat.reaped_minor_faults == field[11]);
    EXPECT(stat.major_faults == field[12] && stat.reaped_major_faults == field[13]);
    EXPECT(stat.user_ticks == field[14] && stat.system_ticks == field[15]);
    EXPECT(stat.reaped_user_ticks == field[16] && stat.reaped_system_ticks == field[17]);
    EXPECT(stat.threads == field[20] && stat.start_ticks == field[22]);
  };
  expect_right(parse_process_stat(text).value());
  size_t cut = values.ConsumeIntegralInRange<size_t>(0, text.size());
  if (auto stat = parse_process_stat(text.substr(0, cut))) expect_right(*stat);

  every_file = text;
  ProcessStatus status = read_shown_status(42).value();
  EXPECT(status.parent == field[4] && status.session == field[6] && status.start_ticks == field[22]);
}

void parse_valid_files(FuzzedDataProvider& values) {
  int64_t first = any_count(values);
  int64_t second = any_count(values);
  ProcessIo io =
      parse_process_io(keyed_line("rchar:", 1) + keyed_line("read_bytes:", first) +
                       keyed_line("write_bytes:", second) + keyed_line("cancelled_write_bytes:", 2))
          .value();
  EXPECT(io.read_bytes == first && io.write_bytes == second);
  ContextSwitches switches =
      parse_context_switches("Name:\tx\nvoluntary_ctxt_switches:\t" + std::to_string(first) +
                             "\nnonvoluntary_ctxt_switches:\t" + std::to_string(second) + "\n")
          .value();
  EXPECT(switches.voluntary == first && switches.involuntary == second);
  Schedstat schedstat = parse_schedstat(keyed_line(std::to_string(first), second, " 3\n")).value();
  EXPECT(schedstat.run_ns == first && schedstat.wait_ns == second);
  EXPECT(parse_pss_bytes(keyed_line("Pss_Anon:", second, " kB\n") + keyed_line("Pss:    ", first, " kB\n")) ==
         first * 1024);
  EXPECT(parse_process_memory(keyed_line(std::to_string(first), second, " 3 4 0 5 0\n"))->resident_pages ==
         second);
  parse_valid_stat(values);

  Pids pids(values.ConsumeIntegralInRange(0, 8));
  every_file.clear();
  for (pid_t& pid : pids) {
    pid = values.ConsumeIntegralInRange(0, 1 << 22);
    every_file += std::to_string(pid) + (values.ConsumeBool() ? " " : "\n");
  }
  std::erase(pids, 0);
  Pids children;
  parse_children(every_file, children);
  EXPECT(children == pids && read_pids("") == pids);
}
