# shellcheck shell=bash
# What the checks need beyond Node. Without a peer or a browser, its tests would only skip.
packages=(
  g++ make python3 cmake doctest-dev clang-format shellcheck
  linux-perf hyperfine tmux chromium fonts-dejavu-core procps util-linux
  qemu-system-x86 qemu-system-arm cpio xz-utils g++-aarch64-linux-gnu libc6-dev-arm64-cross
)
installed=$(dpkg-query -W -f '${db:Status-Status}\n' "${packages[@]}" 2>/dev/null | grep -cx installed || true)
if ((installed < ${#packages[@]})); then
  apt-get -qq update
  DEBIAN_FRONTEND=noninteractive apt-get -qq install -y --no-install-recommends "${packages[@]}" >/dev/null
fi
npm ci --ignore-scripts --include=dev
