# shellcheck shell=bash
. scripts/ci/common.sh
describe_host
npm test
# BPF sees the host's pids, and must give those of our namespace. The shell stays, to reap orphans.
unshare --pid --fork --mount-proc bash -c 'npx vitest run test/sampling/feeders --testNamePattern "^(?!.*storm)"; exit'
