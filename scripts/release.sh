#!/usr/bin/env bash
# Makes the tarball to publish: that of `npm pack`, with prebuilds for x64 and arm64 that load on glibc 2.28.
# It runs on Linux x64, and gets its compilers from conda-forge with micromamba.
set -euo pipefail
cd "$(dirname "$0")/.."
checkout=$PWD
glibc=2.28

fail() {
  echo "release: $*" >&2
  exit 1
}

command -v micromamba >/dev/null || fail "micromamba, which installs the compilers, is missing"
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

check_library() {
  local objdump=$1 library=$2 newest libraries
  newest=$("$objdump" -T "$library" | grep -oP 'GLIBC_\K[\d.]+' | sort -V | tail -1)
  printf '%s\n' "$newest" $glibc | sort -VC || fail "$library needs glibc $newest"
  libraries=$("$objdump" -p "$library" | awk '$1 ~ /^(NEEDED|RPATH|RUNPATH)$/ { print $2 }')
  ! grep -Ev '^(lib(c|m|dl|rt|pthread)|ld-linux[-a-z0-9]*)\.so' <<<"$libraries" || fail "$library needs more than glibc"
  echo "release: ${library#*/prebuilds/} needs glibc $newest" >&2
}

check_portable() {
  local objdump=$1 launcher=$2/isometer-launcher
  check_library "$objdump" "$2/isometer.glibc.node"
  check_library "$objdump" "$2/isometer-trace.so"
  [[ $("$objdump" -p "$launcher") != *NEEDED* ]] || fail "$launcher is not static"
}

# The names of one architecture: Node's, conda's and the compiler's.
prebuild() {
  local arch=$1 platform=$2 machine=$3
  local prefix=${XDG_CACHE_HOME:-$HOME/.cache}/isometer/toolchain-$platform
  local tool=$prefix/bin/$machine-conda-linux-gnu staged=$scratch/package/prebuilds/linux-$arch
  [[ -x $tool-g++ ]] || micromamba create --quiet --yes --prefix "$prefix" --channel conda-forge \
    "gxx_impl_$platform=14" "sysroot_$platform=$glibc" >&2
  # These compilers add their own directory as a search path, which must not ship.
  "$tool-g++" -dumpspecs | sed -E 's/ -rpath [^ }]+//g' >"$scratch/specs"

  echo "release: compiling for $arch" >&2
  cp -r "$scratch/package" "$scratch/$arch"
  ln -s "$checkout/node_modules" "$scratch/$arch/node_modules"
  (
    cd "$scratch/$arch"
    CC=$tool-gcc CXX="$(command -v ccache) $tool-g++" AR=$tool-ar LDFLAGS="-specs=$scratch/specs" JOBS=$(nproc) \
      npm_config_nodedir=$(node -p 'path.resolve(process.execPath, "../..")') \
      npm exec --call "prebuildify --napi --tag-libc --arch $arch --out ../package --strip --strip-bin '$tool-strip'" \
      >build.log 2>&1 || fail "$(cat build.log)"
    # prebuildify takes only the addon.
    for file in isometer-launcher isometer-trace.so; do "$tool-strip" -o "$staged/$file" "build/Release/$file"; done
    chmod 755 "$staged"/*
  )
  check_portable "$tool-objdump" "$staged"
}

# The prebuilds are compiled from the tarball's own sources, so none of those can be missing.
tarball=$(npm pack --silent --pack-destination "$scratch")
tar -xf "$scratch/$tarball" -C "$scratch" --exclude package/prebuilds
prebuild x64 linux-64 x86_64
prebuild arm64 linux-aarch64 aarch64
(cd "$scratch" && find package -type f | sort | tar -czf "$checkout/$tarball" --owner 0 --group 0 --files-from -)
echo "$tarball"
