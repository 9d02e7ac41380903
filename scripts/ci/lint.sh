# shellcheck shell=bash
npm run --silent lint
shellcheck --external-sources .ci/run scripts/*.sh scripts/ci/*.sh scripts/guest/*
node scripts/compile-bpf.js --check
npm run --silent typecheck
if command -v actionlint >/dev/null; then actionlint .github/workflows/*.yml; fi
