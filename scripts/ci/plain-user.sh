# shellcheck shell=bash
# What must work with no privileges and no cgroups.
. scripts/ci/common.sh
enter_copy
"${as_nobody[@]}" env HOME="$scratch" npm --silent start
"${as_nobody[@]}" env HOME="$scratch" ISOMETER_TEST_MACHINE=plain-user npm test -- \
  test/containers/{run,lifecycle,limits,usage} test/cli/{run,submit} \
  test/isolators/perf-event/counts test/sampling/{process-tree,feeders} test/doctor test/support
