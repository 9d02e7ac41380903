#!/bin/sh
# Builds workload.c into a directory, in each of the ways that the unwinder's tests run it.
# usage: build-workloads.sh DIRECTORY [COMPILER [FLAG...]]
set -eu
directory=$1 source=$(dirname "$0")/workload.c
shift
[ $# -gt 0 ] || set -- cc
case $("$1" -dumpmachine) in aarch64*) set -- "$@" -mbranch-protection=standard ;; esac
"$@" -O2 -fomit-frame-pointer -fPIE -c -o "$directory/workload.o" "$source"
"$@" -pthread -Wl,-z,lazy -o "$directory/dynamic" "$directory/workload.o"
"$@" -pthread -static -Wl,--no-eh-frame-hdr -o "$directory/static" "$directory/workload.o"
