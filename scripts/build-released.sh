#!/usr/bin/env bash
# Builds the released commit from git's history into build-released/, for the tests that recover what it launched.
# It does nothing if that is there already, or if this checkout has no such history. CXX may name ccache.
set -euo pipefail
cd "$(dirname "$0")/.."

released=c9a127a
[[ -f build-released/commit && $(<build-released/commit) == "$released" ]] && exit
if ! git cat-file -e "$released^{commit}" 2>/dev/null; then
  echo "isometer: this checkout's history lacks the released commit, $released, so that is not built" >&2
  exit
fi

rm -rf build-released && mkdir build-released
git archive "$released" binding.gyp package.json tsconfig.json lib native scripts | tar -x -C build-released
cd build-released
# It has the same dependencies.
ln -s ../node_modules node_modules
export JOBS=${JOBS:-max} npm_config_nodedir=${npm_config_nodedir:-$(node -p 'path.resolve(process.execPath, "../..")')}
npm exec --call 'node-gyp configure build --silent && node scripts/bundle.js' >/dev/null
rm -rf lib native scripts build/Release/obj.target
echo "$released" >commit
