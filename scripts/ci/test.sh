# shellcheck shell=bash
. scripts/ci/common.sh
describe_host
# Most tests wait more than they compute, so two files at a time nearly halve the stage.
npm test -- --fileParallelism --maxWorkers 2
# BPF sees the host's pids, and must give those of our namespace. The shell stays, to reap orphans.
unshare --pid --fork --mount-proc bash -c 'npx vitest run test/sampling/feeders --testNamePattern "^(?!.*storm)"; exit'
