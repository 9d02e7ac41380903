# shellcheck shell=bash
# Other kernels' layouts and hardware counters. Arguments choose among the setups of guest-tests.txt.
. scripts/ci/common.sh
enter_copy

setups=("$@")
if ((${#setups[@]} == 0)); then
  setups=(v2 v1 delegated crowded)
  scripts/guest/check-arm-pmu
fi

# Compiling is slow in a guest, so the workloads and the tests' modules are made ready here.
mkdir -p build-test
for source in test/workloads/*.c; do
  cc -O1 -pthread "$source" -o "build-test/$(basename "$source" .c)"
done
node scripts/ci/select-guest-tests.js
chown -R 65534:65534 .

run_in_guest() {
  local layout=v2 log=../$1.log
  [[ $1 == v1 ]] && layout=v1
  # A guest in which every test skipped has checked nothing.
  scripts/guest/in-guest --cgroup "$layout" --timeout 1200 -- bash scripts/ci/inside-guest.sh "$1" &>"$log" &&
    grep -q 'Tests .*passed' "$log"
  local status=$?
  flock ../print.lock sed "/↓.*[^]]$/d; s/^/[$1] /" "$log"
  return $status
}
export -f run_in_guest
printf '%s\n' "${setups[@]}" | xargs -P "$(nproc)" -I {} bash -c 'run_in_guest {}'
