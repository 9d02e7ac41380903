# shellcheck shell=bash
# The packed library, installed outside the checkout with no install script, on each supported Node.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
tarball=$scratch/$(npm pack --silent --ignore-scripts --pack-destination "$scratch")
native=$PWD/build/Release
cd "$scratch" || exit
npm install --silent --ignore-scripts --prefix . "$tarball"
mkdir -p node_modules/isometer/build/Release
cp "$native"/{isometer.node,isometer-launcher} node_modules/isometer/build/Release

check() {
  node --version
  node_modules/.bin/isometer run -q -- true
  node --input-type=module -e "
    import assert from 'node:assert';
    import { createRequire } from 'node:module';
    import { Containerizer, run, usage } from 'isometer';
    assert.equal(createRequire(process.cwd() + '/')('isometer').run, run);
    assert.equal((await run(['sh', '-c', 'exit 3'])).exitCode, 3);
    assert.equal((await usage(process.pid)).processes, 1);
    const owner = new Containerizer({ workDir: 'work' });
    await owner.launch('job', { command: ['sleep', '60'] });
    assert.equal((await owner.destroy('job')).signal, 'SIGKILL');
    await owner.close();"
}

check
for version in 22 24; do
  if ! command -v micromamba >/dev/null; then
    echo "Skipping Node $version: micromamba, which installs it, is missing"
    continue
  fi
  prefix=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/node-$version
  [[ -x $prefix/bin/node ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge "nodejs=$version"
  PATH=$prefix/bin:$PATH check
done
