#include "launcher/entry.h"

#include <dirent.h>
#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <cstring>
#include <utility>

#include "launcher/channel.h"
#include "launcher/environment.h"
#include "launcher/inherited.h"
#include "launcher/shell_environ.h"
#include "os/descriptor_limit.h"
#include "os/system_error.h"

namespace isometer {
namespace {

constexpr int kOurFailure = 125;
constexpr char kNote[] = "ISOMETER_ENTRY";
constexpr char kHidden[] = "ISOMETER_ENTRY_";

// Returns errno.
int exec(char** argv, const std::vector<std::string>& variables) {
  std::vector<char*> pointers = null_terminated(variables);
  // execvp finds PATH here too.
  char** own = std::exchange(environ, pointers.data());
  execvp(argv[0], argv);
  environ = own;
  return errno;
}

const char* state_of_stream(int fd) {
  int flags = fcntl(fd, F_GETFL);
  return flags < 0 ? "closed" : flags & O_NONBLOCK ? "non-blocking" : "blocking";
}

std::vector<int> open_descriptors() {
  std::vector<int> descriptors;
  DIR* directory = opendir("/proc/self/fd");
  if (!directory) throw SystemError(errno, "opendir", "/proc/self/fd");
  while (const dirent* entry = readdir(directory)) {
    int fd = atoi(entry->d_name);
    if (entry->d_name[0] != '.' && fd != dirfd(directory)) descriptors.push_back(fd);
  }
  closedir(directory);
  return descriptors;
}

// The shell leaves its script open if it got an unusual number: 10 or above in dash, and 2 in bash.
void close_script(const char* path) {
  struct stat script, file;
  if (stat(path, &script) != 0) return;
  for (int fd : open_descriptors()) {
    bool is_script = fstat(fd, &file) == 0 && file.st_dev == script.st_dev && file.st_ino == script.st_ino;
    // One that has not been read is the caller's.
    if (is_script && lseek(fd, 0, SEEK_CUR) > 0) close(fd);
  }
}

std::string list_other_descriptors() {
  std::string list;
  for (int fd : open_descriptors()) {
    if (fd > STDERR_FILENO) list.append(list.empty() ? "" : ",").append(std::to_string(fd));
  }
  return list;
}

// As JSON, in a variable. A limit on descriptors or on the size of files could stop a file.
std::string take_note() {
  char start[256];
  snprintf(start, sizeof start,
           R"({"ignored":"%)" PRIx64 R"(","blocked":"%)" PRIx64
           R"(","openFiles":"%ju","streams":["%s","%s","%s"])",
           ignored_signals(), blocked_signals(), uintmax_t{descriptor_limit()}, state_of_stream(0),
           state_of_stream(1), state_of_stream(2));
  return std::string(kNote) + "=" + start + R"(,"descriptors":[)" + list_other_descriptors() + "]}";
}

bool configures_node(std::string_view entry) {
  return entry.starts_with("NODE_") || entry.starts_with("UV_") || entry.starts_with("OPENSSL_CONF=");
}

// Whether these arguments of the CLI name one of its commands that starts other programs.
bool starts_programs(std::span<char*> arguments) {
  for (std::string_view word : arguments) {
    if (word != "--") return word == "run" || word == "bench" || word == "submit";
  }
  return false;
}

int enter(std::span<char*> words) {
  std::string description;
  for (; !words.empty() && strcmp(words[0], "--") != 0; words = words.subspan(1)) description += words[0];
  if (words.size() < 3) throw SystemError(EINVAL, "--enter");
  close_script(words[2]);
  // Node's variables are meant for those programs. Where there are none, they can only be meant for us.
  bool hides_from_node = starts_programs(words.subspan(3));
  std::vector<std::string> variables{take_note()};
  for (const std::string& entry : rebuild_shell_environ(description)) {
    bool hides = entry.starts_with(kNote) || (hides_from_node && configures_node(entry));
    variables.push_back(hides ? kHidden + entry : entry);
  }
  int error = exec(&words[1], variables);
  fprintf(stderr, "isometer: cannot start %s: %s. It must be on PATH.\n", words[1], strerror(error));
  return error == ENOENT ? 127 : 126;
}

// `argv` is the last command.
int exec_as_told(int fd) {
  Channel channel;
  channel.attach(fd);
  Environment environment;
  InheritedState inherited;
  try {
    while (channel.connected()) {
      channel.receive();
      while (auto command = channel.next()) {
        const std::string& name = command->at(0);
        if (name == "inherit") inherited.add(*command);
        if (name == "environ") environment.replace({command->begin() + 1, command->end()});
        if (name == "setenv") environment.set(command->at(1), command->at(2));
        if (name == "cwd" && chdir(command->at(1).c_str()) != 0)
          throw SystemError(errno, "chdir", command->at(1));
        if (name != "argv") continue;
        const std::string& program = command->at(1);
        inherited.restore();
        inherited.restore_signal_mask();
        throw SystemError(exec(null_terminated(*command).data() + 1, environment.entries()), "exec", program);
      }
    }
  } catch (const SystemError& error) {
    channel.send(
        Event("failed").with("call", error.syscall).with("errno", error.number).with("path", error.path));
  }
  return kOurFailure;
}

}  // namespace

int run_entry_mode(std::span<char*> words) {
  std::string_view mode = words[0];
  try {
    if (mode == "--describe-environ") return fputs(describe_shell_environ().c_str(), stdout) < 0;
    if (mode == "--enter") return enter(words.subspan(1));
    if (mode == "--exec" && words.size() == 2) return exec_as_told(atoi(words[1]));
    fputs("isometer starts this program itself.\n", stderr);
  } catch (const std::exception& error) {
    fprintf(stderr, "isometer: %s\n", error.what());
  }
  return kOurFailure;
}

}  // namespace isometer
