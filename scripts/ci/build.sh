# shellcheck shell=bash
# The node-gyp build. The package stage compiles the same sources twice more, from the cache.
CXX='ccache g++' npm run --silent build
# For the tests that recover what the release launched.
CXX='ccache g++' scripts/build-released.sh
