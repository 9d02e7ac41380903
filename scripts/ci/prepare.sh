# shellcheck shell=bash
# The CMake build and the fuzz targets, compiled only while the tests leave a CPU idle.
# The scheduler weighs whole sessions first, so this takes a session of its own and lowers that too.
setsid --wait bash -ec '
  echo 19 2>/dev/null >/proc/self/autogroup || true
  chrt --idle --pid 0 $$
  bash scripts/sanitize.sh build
  bash scripts/fuzz.sh build'
