// Prints a line that says, for each argument, whether the cgroup lets it be opened. With -i it does so again
// for each byte of input. A node that no driver serves fails with ENXIO or ENODEV, but only after the
// cgroup's check.
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static const char* try_open(const char* path) {
  int fd = open(path, O_RDWR | O_NONBLOCK);
  if (fd >= 0) close(fd);
  if (fd >= 0 || errno == ENXIO || errno == ENODEV) return "open";
  return errno == EPERM ? "EPERM" : strerror(errno);
}

int main(int argc, char** argv) {
  int repeats = argc > 1 && strcmp(argv[1], "-i") == 0;
  for (char cue; !repeats || read(STDIN_FILENO, &cue, 1) == 1;) {
    for (int index = 1 + repeats; index < argc; index++) {
      printf("%s%c", try_open(argv[index]), index + 1 < argc ? ' ' : '\n');
    }
    fflush(stdout);
    if (!repeats) break;
  }
  return 0;
}
