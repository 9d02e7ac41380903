#!/bin/sh
# Runs clang-format with the given flags on all C and C++.
find native test bench -type f \( -name '*.cc' -o -name '*.c' -o -name '*.h' \) -exec clang-format "$@" {} +
