#!/usr/bin/env bash
# Fuzzes the parsers: libFuzzer targets in test/native/fuzz, property tests in test/properties.
#
#   scripts/fuzz.sh [NAME...]   Runs those targets, or all. A name is a file's, without its ending
#   scripts/fuzz.sh build       Only compiles the libFuzzer targets, which needs clang
#
#   FUZZ_SECONDS   For each target (default 60)
#   FUZZ_JOBS      How many run at once (default: one for each CPU)
#   FUZZ_SEED      Repeats an earlier run
#
# Logs, the inputs found so far and any that failed stay in build-fuzz/.
set -euo pipefail
cd "$(dirname "$0")/.."
export FUZZ_SECONDS=${FUZZ_SECONDS:-60} FUZZ_SEED=${FUZZ_SEED:-$((RANDOM * 32768 + RANDOM + 1))} NO_COLOR=1

compile() {
  local source=test/native/fuzz/$1.cc program=build-fuzz/$1
  [[ -x $program && -z $(find native test/native/fuzz -newer "$program" -print -quit) ]] && return
  clang++ -std=c++20 -O1 -gline-tables-only -Wall -Wextra -Werror -Inative -D_GLIBCXX_ASSERTIONS \
    -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all "$source" -o "$program"
}

run_libfuzzer() {
  local corpus=build-fuzz/$1.corpus seeds=test/native/fuzz/seeds/$1
  mkdir -p "$corpus"
  [[ -d $seeds ]] && cp "$seeds"/* "$corpus"
  "build-fuzz/$1" -max_total_time="$FUZZ_SECONDS" -seed="$FUZZ_SEED" -max_len=1024 -print_final_stats=1 \
    -artifact_prefix="build-fuzz/$1." "$corpus"
}

run_properties() {
  node node_modules/vitest/vitest.mjs run --pool threads "test/properties/$1.test.ts"
}

fuzz() {
  local log=build-fuzz/$1.log run=run_properties TIMEFORMAT='%0R %0U %0S' times wall user system
  if [[ -f test/native/fuzz/$1.cc ]]; then
    run=run_libfuzzer
    compile "$1" || return
  fi
  if ! times=$({ time "$run" "$1" &>"$log"; } 2>&1); then
    printf '%s failed, with FUZZ_SEED=%s:\n%s\n' "$1" "$FUZZ_SEED" "$(tail -n 60 "$log")"
    return 1
  fi
  read -r wall user system <<<"$times"
  printf '%-18s %10d executions in %d s, with %d s of CPU\n' "$1" \
    "$(awk '/^(stat::number_of_executed_units|executions):/ { sum += $2 } END { print sum }' "$log")" \
    "$wall" "$((user + system))"
}
export -f compile run_libfuzzer run_properties fuzz

for_each() {
  printf '%s\n' "${@:2}" | xargs -P "${FUZZ_JOBS:-$(nproc)}" -I {} bash -c "$1 {}"
}

mapfile -t native < <(basename -s .cc test/native/fuzz/*.cc)
mapfile -t properties < <(basename -s .test.ts test/properties/*.test.ts)
mkdir -p build-fuzz
if [[ $* == build ]]; then
  for_each compile "${native[@]}"
  exit
fi

(($#)) || set -- "${native[@]}" "${properties[@]}"
for name; do
  [[ " ${native[*]} ${properties[*]} " == *" $name "* ]] && continue
  echo "There is no target \"$name\". The choices are: ${native[*]} ${properties[*]}" >&2
  exit 2
done
for_each fuzz "$@"
