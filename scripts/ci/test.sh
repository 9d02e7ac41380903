# shellcheck shell=bash
. scripts/ci/common.sh
describe_host
# Most tests wait more than they compute, so two files at a time nearly halve the stage.
npm test -- --fileParallelism --maxWorkers 2
