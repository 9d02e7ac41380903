# shellcheck shell=bash
# The property tests ran with the others.
mapfile -t targets < <(basename -s .cc test/native/fuzz/*.cc)
FUZZ_SECONDS=3 FUZZ_JOBS=1 FUZZ_SEED=1 bash scripts/fuzz.sh "${targets[@]}"
