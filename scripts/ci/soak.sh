# shellcheck shell=bash
# The shortest soak that judges heap and malloc, and then the same with leaks planted in them.
. scripts/ci/common.sh
describe_host
export SOAK_SECONDS=60
npm run --silent soak
node test/soak/planted-leaks.js
