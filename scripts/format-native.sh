#!/bin/sh
# Runs clang-format with the given flags on all C and C++.
git ls-files -z --cached --others --exclude-standard "*.cc" "*.c" "*.h" | xargs -0 clang-format "$@"
