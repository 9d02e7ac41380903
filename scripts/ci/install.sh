# shellcheck shell=bash
# What the checks need beyond Node. Without a peer or a browser, its tests would only skip.
packages=(
  g++ make python3 ccache cmake doctest-dev clang clang-14 libclang-rt-dev clang-format shellcheck
  linux-perf sysstat hyperfine prometheus systemd dbus tmux chromium fonts-dejavu-core procps util-linux iproute2 openssl curl strace time e2fsprogs
  runsc qemu-system-x86 qemu-system-arm cpio xz-utils g++-aarch64-linux-gnu libc6-dev-arm64-cross
  lld postgresql redis-server
)

from_debian() {
  local installed
  installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed || true)
  ((installed < ${#packages[@]})) || return 0
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${packages[@]}" >/dev/null
}

# NVIDIA's header checks our NVML declarations, pyarrow our recordings, Kubernetes our DaemonSet, and Go our
# pprof files. Go 1.24 is the last that comes with pprof compiled. The other Nodes are profiled.
from_conda_forge() {
  command -v micromamba >/dev/null || return 0
  local create=(micromamba create --quiet --yes --channel conda-forge --prefix)
  [[ -d $TOOLS-nvml/targets ]] || "${create[@]}" "$TOOLS-nvml" --no-deps cuda-nvml-dev
  [[ -x $TOOLS/bin/go ]] || "${create[@]}" "$TOOLS" pyarrow-core kubernetes-server etcd actionlint go-nocgo=1.24
  for version in 22 24; do
    local prefix=${TOOLS%/*}/node-$version
    [[ -x $prefix/bin/node ]] || "${create[@]}" "$prefix" "nodejs=$version"
  done
}

from_debian &
debian=$!
from_conda_forge
npm ci --ignore-scripts --include=dev
wait $debian
