# shellcheck shell=bash
npm run --silent lint
shellcheck --external-sources .ci/run scripts/*.sh scripts/ci/*.sh scripts/guest/*
npm run --silent typecheck
