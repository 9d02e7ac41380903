# shellcheck shell=bash
# The node-gyp build. The package stage compiles the same sources twice more, from the cache.
CXX='ccache g++' npm run --silent build
