#!/usr/bin/env /bin/sh
# shellcheck shell=sh
# Node's start-up changes what a command would inherit, so native/launcher/entry.cc takes a note of that first.
# dist/cli.cjs begins with these lines, in what Node takes for a comment. A shell never reads beyond them.
# Only $(...) may run a program here: dash unblocks every signal once it has run one in any other way.
unset isometer_root isometer_native isometer_arch isometer_environ
if [ -e /proc/self/environ ]; then
  isometer_root=$0
  [ ! -L "$0" ] || isometer_root=$(command -p readlink -f -- "$0")
  isometer_root=${isometer_root%cli.cjs}..
  isometer_native=${ISOMETER_NATIVE_DIR:-$isometer_root/build/Release}
  if [ -z "${ISOMETER_NATIVE_DIR-}" ] && [ ! -x "$isometer_native/isometer-launcher" ]; then
    if [ -e /proc/sys/kernel/arch ]; then read -r isometer_arch </proc/sys/kernel/arch; fi
    case ${isometer_arch:=$(command -p uname -m)} in
      x86_64) isometer_arch=x64 ;;
      aarch64) isometer_arch=arm64 ;;
    esac
    isometer_native=$isometer_root/prebuilds/linux-$isometer_arch
  fi
  # If the launcher is missing or cannot run here, Node still gives help, and says how to get one that can.
  if isometer_environ=$("$isometer_native/isometer-launcher" --describe-environ 2>/dev/null); then
    # shellcheck disable=SC2086
    exec "$isometer_native/isometer-launcher" --enter $isometer_environ -- node "$0" "$@"
  fi
fi
exec node "$0" "$@"
