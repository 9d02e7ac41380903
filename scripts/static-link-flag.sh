#!/bin/sh
# Prints the given linker flag if this toolchain can link with it: some distributions package static libraries apart.
if echo 'int main() { delete new int; }' | ${CXX:-c++} -x c++ - "$1" -o /dev/null 2>/dev/null; then echo "$1"; fi
