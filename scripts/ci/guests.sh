# shellcheck shell=bash
# Other kernels' layouts, real systemd, a full disk and hardware counters. Arguments choose among the jobs below,
# which include the setups of guest-tests.txt.
. scripts/ci/common.sh
enter_copy

# The longest come first, so that the CPUs finish together.
chosen=("$@")
(($#)) || chosen=(v2 v1 delegated full-disk systemd-v2 systemd-hybrid crowded bpf arm-pmu)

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
  case $1 in
  arm-pmu | bpf | full-disk) "scripts/guest/check-$1" ;;
  systemd-*) scripts/guest/check-systemd-scope "${1#systemd-}" ;;
  *) scripts/guest/in-guest --cgroup "$layout" --timeout 1800 -- bash scripts/ci/inside-guest.sh "$1" ;;
  esac &>"$log"
  local status=$?
  # A guest in which every test skipped has checked nothing.
  [[ ! -f build-test/$1.arguments ]] || grep -q 'Tests .*passed' "$log" || status=1
  echo "ended with status $status after $SECONDS s" >>"$log"
  flock ../print.lock sed "/↓.*[^]]$/d; s/^/[$1] /" "$log"
  return $status
}
export -f run_in_guest
printf '%s\n' "${chosen[@]}" | xargs -P "$(nproc)" -I {} bash -c 'run_in_guest {}'
