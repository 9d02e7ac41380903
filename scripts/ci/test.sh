# shellcheck shell=bash
npm test
