# For .github/workflows/. Hosted runners differ from job to job, so this builds the base branch too and lets the
# two take turns on one machine. With a runner of your own, --save-baseline and --baseline spare the second build.
name: Benchmark
on: pull_request

permissions:
  contents: read

jobs:
  gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          path: head
      - uses: actions/checkout@v4
        with:
          path: base
          ref: ${{ github.event.pull_request.base.sha }}
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - name: Build both, with isometer among the devDependencies
        run: for side in base head; do (cd $side && npm ci && npm run build) || exit; done
      - name: Fail if it is 5% slower or needs 10% more memory
        run: >
          head/node_modules/.bin/isometer bench -N --warmup 2 --precision 1% --time-budget 3m
          --reference 'node base/dist/main.js' 'node head/dist/main.js'
          --gate wall=5% --gate rss=10%
          --export-markdown "$GITHUB_STEP_SUMMARY" --html bench.html
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: bench
          path: bench.html
