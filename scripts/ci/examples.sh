# shellcheck shell=bash
# For manual.sh: runs each file of examples/, from a project that has the package. Benchmarks are cut short.

# The workflow's benchmark, on two builds of which the new is the quicker.
run_workflow() {
  mkdir -p base/dist head/dist
  ln -s ../node_modules head/node_modules
  echo 'setTimeout(() => {}, 100);' >base/dist/main.js
  touch head/dist/main.js
  local step
  step=$(node -p "require('node:module').createRequire(require.resolve('isometer/package.json'))('yaml')
    .parse(fs.readFileSync('$1', 'utf8')).jobs.gate.steps.find(({ run }) => /isometer bench/.test(run)).run.trim()")
  GITHUB_STEP_SUMMARY=summary.md bash -c "$step --warmup 0 --max-runs 3"
  grep head/dist summary.md
}

for example in examples/*; do
  case ${example#examples/} in
  bench-workflow.yml) run_workflow "$example" ;;
  bench.yaml) isometer bench --suite "$example" --max-runs 3 ;;
  broker.js)
    isolation=
    ((EUID == 0)) || isolation=posix/cpu,posix/mem
    [[ $(node "$example" broker-state $isolation | grep -c TASK_FINISHED) == 3 ]]
    ;;
  # vitest is the checkout's, which a plain user may not be able to reach.
  counters.test.js) ((EUID != 0)) || node node_modules/vitest/vitest.mjs run --testTimeout 60000 "$example" ;;
  scratch-isolator.js) node "$example" | grep 'Scratch space is full' ;;
  *)
    echo "Add $example to scripts/ci/examples.sh" >&2
    exit 1
    ;;
  esac
done
