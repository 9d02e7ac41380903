# shellcheck shell=bash
# Runs as root in a guest: arranges one of the setups of guest-tests.txt, and runs its tests.
set -euo pipefail
. scripts/ci/common.sh
setup=$1
export ISOMETER_TEST_EMULATED=1 ISOMETER_TEST_MACHINE=$setup NO_COLOR=1
mapfile -t tests <"build-test/$setup.arguments"
vitest=(node node_modules/vitest/vitest.mjs run --no-isolate --experimental.fsModuleCache "${tests[@]}")
[[ $setup == v[12] ]] && exec "${vitest[@]}"

user=/sys/fs/cgroup/user
mkdir -p $user/{shell,jobs}
echo '+cpu +cpuset +io +memory +pids' >$user/cgroup.subtree_control
chown -R 65534:65534 $user
echo $$ >$user/shell/cgroup.procs
echo 2 >/proc/sys/kernel/perf_event_paranoid
[[ $setup == delegated ]] && export ISOMETER_CGROUP_ROOT=$user/jobs
exec "${as_nobody[@]}" env HOME=/tmp "${vitest[@]}"
