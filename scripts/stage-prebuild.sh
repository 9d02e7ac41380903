#!/bin/sh
# stage-prebuild.sh DIRECTORY LIBC: puts build/Release there, stripped, under the names that node-gyp-build looks for.
set -e
mkdir -p "$1"
strip -o "$1/isometer.$2.node" build/Release/isometer.node
strip -o "$1/isometer-trace.so" build/Release/isometer-trace.so
strip -o "$1/isometer-launcher" build/Release/isometer-launcher
chmod 755 "$1"/*
