# shellcheck shell=bash
# The C++ tests, and the CMake build under the TypeScript tests, with sanitizers.
. scripts/ci/common.sh
describe_host
bash scripts/sanitize.sh build
bash scripts/sanitize.sh run
