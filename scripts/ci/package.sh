# shellcheck shell=bash
# The package as users get it: installed outside the checkout in each way, and used on each supported Node.
checkout=$PWD
scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT
export npm_config_prefer_offline=true npm_config_loglevel=error npm_config_audit=false npm_config_fund=false
# node-gyp gives the compiler relative paths, so each copy of the sources finds the build stage's objects.
if command -v ccache >/dev/null; then export CXX=${CXX:-ccache g++} CCACHE_NOHASHDIR=1; fi

fail() {
  echo "$*" >&2
  exit 1
}

passed() { echo "$* ($SECONDS s)"; }

nodes=("$(dirname "$(command -v node)")")
for version in 20 22 24; do
  [[ $(node --version) == v$version.* ]] && continue
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/node-$version
  if [[ ! -x $prefix/bin/node ]] && ! command -v micromamba >/dev/null; then
    echo "Skipping Node $version: micromamba, which installs it, is missing"
    continue
  fi
  [[ -x $prefix/bin/node ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "nodejs=$version"
  nodes+=("$prefix/bin")
done

# The optional peers, at the versions that we develop with.
read -ra peers < <(node -p "
  const { peerDependencies } = require('./package.json'), { packages } = require('./package-lock.json');
  Object.keys(peerDependencies).map((name) => name + '@' + packages['node_modules/' + name].version).join(' ')")

# Moves into a new project, and gives the rest of the arguments to `npm install`.
enter_project() {
  mkdir "$scratch/$1"
  cd "$scratch/$1" || exit
  echo '{ "type": "module" }' >package.json
  cp "$checkout"/test/package/* .
  npm install "${@:2}" >/dev/null
}

use_on_each_node() {
  for directory in "${nodes[@]}"; do
    PATH=$directory:$PATH node consumer.js
    passed "$1 works on Node $("$directory/node" --version)"
  done
}

compile_strictly() {
  "$checkout/node_modules/.bin/tsc" --noEmit --strict --exactOptionalPropertyTypes --skipLibCheck false \
    --module nodenext --target es2022 --types node --typeRoots "$checkout/node_modules/@types" "$@"
}

check_types() {
  cp typed.ts typed.cts
  node -p "Object.entries(require('isometer/package.json').exports).filter(([, { types }]) => types)
    .map(([path], index) => 'export * as entry' + index + ' from \"isometer' + path.slice(1) + '\";').join('')" |
    tee entries.cts >entries.ts
  compile_strictly {typed,entries}.{ts,cts}
  passed "strict TypeScript compiles"
}

# The commands are those of the manual.
check_bundles() {
  local recipe
  ln -s "$checkout/node_modules/.bin/esbuild" node_modules/.bin/esbuild
  for number in 1 2; do
    recipe=$(awk -v n=$number '/^## / { on = /Bundling/ } on && /^```/ { fences++; next } fences == 2 * n - 1' "$checkout/docs/install.md")
    [[ $(npm_config_offline=true bash -ec "$recipe" 2>bundle.log) == '3 true 2' ]] || fail "$recipe: $(cat bundle.log)"
  done
  mv out "$scratch/bundled"
  [[ $(cd "$scratch/bundled" && ISOMETER_NATIVE_DIR=native node app.cjs) == '3 true 2' ]] || fail "the bundle needs node_modules"
  [[ $(node "$scratch/bundled/app.cjs" 2>&1) == *--external:isometer* ]] || fail "a bundle with no addon gives no advice"
  passed "both esbuild recipes work"
}

check_tarball() {
  enter_project tarball --ignore-scripts "$tarball" "${peers[@]}"
  use_on_each_node "the tarball"
  CXX=false npm rebuild isometer >/dev/null
  [[ ! -e node_modules/isometer/build ]] || fail "the install script compiled in spite of a prebuild"
  check_types
  check_bundles
}

# The prebuild is made to need a glibc that does not exist. Nested, its headers have the paths that ccache knows.
check_fallback() {
  enter_project fallback --ignore-scripts --install-strategy nested "$tarball"
  LC_ALL=C sed -i 's/GLIBC_2\.17/GLIBC_9.17/' node_modules/isometer/prebuilds/*/*.node
  local advice='npm rebuild isometer --ignore-scripts=false'
  [[ $(node_modules/.bin/isometer run -- true 2>&1) == *GLIBC_9.17*"$advice"* ]] || fail "no advice for an old glibc"
  npm_config_ignore_scripts=true $advice >/dev/null
  [[ $(ulimit -Sn 200 && node_modules/.bin/isometer run -q -- sh -c 'ulimit -Sn') == 200 ]] || fail "no entry point"
  passed "a prebuild that does not load gives way to a source build"
  compile_strictly typed.ts
  passed "the types need no optional peer"
}

# From a copy, so that what is not yet committed is checked too.
check_git() {
  local git=(git -C "$scratch/repository" -c user.name=ci -c user.email=ci@example.invalid)
  mkdir "$scratch/repository"
  git ls-files -z --cached --others --exclude-standard | tar -c --null --ignore-failed-read -T - | tar -x -C "$scratch/repository"
  "${git[@]}" init --quiet
  "${git[@]}" add --all
  "${git[@]}" commit --quiet --message copy
  enter_project git "git+file://$scratch/repository" "${peers[@]}"
  use_on_each_node "the git install"
}

tarball=$scratch/$(npm pack --silent --pack-destination "$scratch")
{
  (check_git)
  node scripts/api-report.js --check
  passed "the API and the CLI are as reported"
} &
other_half=$!
(check_tarball)
(check_fallback)
node_modules/.bin/publint run "$tarball" --strict
# There is no CommonJS build, because every supported Node can require an ES module.
node_modules/.bin/attw "$tarball" --profile esm-only --no-definitely-typed --format ascii >"$scratch/attw.log" || fail "$(cat "$scratch/attw.log")"
passed "publint and are-the-types-wrong pass"
wait $other_half
