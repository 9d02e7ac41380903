#!/usr/bin/env bash
# The native code under AddressSanitizer, UBSan and ThreadSanitizer. It needs CMake and doctest.
#
#   scripts/sanitize.sh                 Both steps
#   scripts/sanitize.sh build           The CMake build, in build-sanitize/, with warnings as errors
#   scripts/sanitize.sh run             The C++ tests, a leak check, and the tests of test/native/sanitized-tests.txt
#   scripts/sanitize.sh run FILTER...   Only those TypeScript tests. Some that measure Node's memory or speed will fail
set -euo pipefail
cd "$(dirname "$0")/.."
out=$PWD/build-sanitize

build() {
  node_modules/.bin/cmake-js build --out "$out" --CDISOMETER_SANITIZE=ON --log-level warn --parallel "$(nproc)" |
    sed '/^\[.*\] \(Buil\|Linking\)/d'
}

# AddressSanitizer's library must be loaded first, into every Node that the tests start and into no workload.
# Its guess at where glibc keeps the thread-local data of a loaded library can crash the check for leaks.
write_wrapper() {
  local compiler
  compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$out/CMakeCache.txt")
  [[ $compiler == *ccache ]] && compiler=c++
  cat >"$1" <<WRAPPER
#!/bin/bash
export LD_PRELOAD="$("$compiler" -print-file-name=libasan.so) $("$compiler" -print-file-name=libstdc++.so)"
export ASAN_OPTIONS="log_path=$scratch/report:handle_abort=1:intercept_tls_get_addr=0:detect_leaks=\${DETECT_LEAKS:-0}"
export UBSAN_OPTIONS="log_path=$scratch/report:abort_on_error=1:print_stacktrace=1"
export LSAN_OPTIONS="suppressions=$PWD/test/native/leaks-of-node.txt:print_suppressions=0"
export ISOMETER_NATIVE_DIR="$out/Release" ISOMETER_TEST_NODE="$1"
exec "$(node -p process.execPath)" --require "$PWD/test/native/under-sanitizer.cjs" "\$@"
WRAPPER
  chmod 755 "$1"
}

# Reports go to files, so that one from a process whose end no test looks at still fails the run.
finish() {
  local status=$?
  if compgen -G "$scratch/report.*" >/dev/null; then
    cat "$scratch"/report.* >&2
    status=1
  fi
  rm -rf "$scratch"
  exit $status
}

run() {
  scratch=$(mktemp -d)
  chmod 1777 "$scratch"
  trap finish EXIT
  write_wrapper "$scratch/node"
  local tests=("$@")
  if (($# == 0)); then
    "$out/Release/native-tests" --minimal
    # ThreadSanitizer cannot start where addresses are randomised as widely as on recent kernels.
    local fixed_addresses=(setarch -R)
    setarch -R true 2>/dev/null || fixed_addresses=()
    TSAN_OPTIONS=halt_on_error=1:atexit_sleep_ms=0 "${fixed_addresses[@]}" "$out/Release/thread-tests" --minimal
    # vitest ends its workers in a way that skips the check for leaks.
    DETECT_LEAKS=1 "$scratch/node" test/native/leak-check.js
    mapfile -t tests < <(grep '^test' test/native/sanitized-tests.txt)
  fi
  ISOMETER_TEST_NODE=$scratch/node node --require ./test/native/under-sanitizer.cjs node_modules/vitest/vitest.mjs \
    run --reporter dot --no-isolate "${tests[@]}"
}

case ${1-} in
  '')
    build
    node scripts/build.js
    run
    ;;
  build) build ;;
  run) run "${@:2}" ;;
  *)
    echo "Usage: scripts/sanitize.sh [build | run [FILTER...]]" >&2
    exit 2
    ;;
esac
