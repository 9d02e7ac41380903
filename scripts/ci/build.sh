# shellcheck shell=bash
# Both builds, and the C++ tests. The CMake build's addon must load and work too.
npm run --silent build
npm run --silent build:cmake -- --log-level warn --parallel "$(nproc)" | grep -v '^\[.*\] Buil'
build-cmake/Release/native-tests
ISOMETER_NATIVE_DIR=build-cmake/Release node dist/cli.cjs run -- true
