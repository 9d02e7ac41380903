# shellcheck shell=bash
# The README, the guides and the examples, followed from the packed tarball as root and as a plain user.
. scripts/ci/common.sh
checkout=$PWD
scratch=$(mktemp -d)
trap 'wait; rm -rf "$scratch"' EXIT
chmod 755 "$scratch"

export PATH=$scratch/prefix/bin:$PATH npm_config_prefix=$scratch/prefix
export npm_config_prefer_offline=true npm_config_audit=false npm_config_fund=false npm_config_update_notifier=false
# An agent that a page starts must not meet one that is running here, or push to this machine's collector.
export ISOMETER_PORT=0 ISOMETER_WORK_DIR=$scratch/no-agent OTEL_SDK_DISABLED=true

# Runs the script on standard input, as root or user, in a directory. What it leaves running is stopped.
follow() {
  local title=$1 reader=$2 directory=$3 become=() log
  [[ $reader == root ]] || become=("${as_nobody[@]}" env HOME="$directory")
  log=$(mktemp -p "$scratch")
  # shellcheck disable=SC2016
  if ! PROJECT=$scratch/$reader-project env -C "$directory" "${become[@]}" timeout 300 \
    bash -euxo pipefail -c 'trap '\''kill $(jobs -p) 2>/dev/null || true; wait'\'' EXIT; '"$(cat)" </dev/null >"$log" 2>&1; then
    cat "$log" >&2
    echo "$title fails as $reader" >&2
    return 1
  fi
  echo "$title works as $reader ($SECONDS s)"
}

follow_page() {
  local script
  script=$(node scripts/ci/page-to-script.js "$1" "$2")
  follow "$@" <<<"$script"
}

make_directory() {
  mkdir -p "$2"
  [[ $1 == root ]] || chown 65534:65534 "$2"
}

# A project's package is the one that the README installs.
make_project() {
  local project=$scratch/$1-project
  make_directory "$1" "$project"
  mkdir -p "$project/node_modules/.bin"
  ln -s "$scratch/prefix/lib/node_modules/isometer" "$checkout/node_modules/vitest" "$project/node_modules"
  ln -s "$scratch/prefix/bin/isometer" "$project/node_modules/.bin"
  cp -r examples package-lock.json "$project"
  echo '{ "type": "module" }' >"$project/package.json"
}

# Installing takes most of the time, so the plain user gets what root has installed.
follow_guide() {
  local name
  name=$(basename "$1" .md)
  make_directory root "$scratch/root-$name"
  follow_page "$1" root "$scratch/root-$name"
  make_directory user "$scratch/user-$name"
  ln -s "$scratch/root-$name/node_modules" "$scratch/user-$name"
  follow_page "$1" user "$scratch/user-$name"
}

follow_the_rest() {
  follow_page README.md user "$scratch/user-project"
  for reader in root user; do follow examples/ $reader "$scratch/$reader-project" <scripts/ci/examples.sh; done
}

mkdir "$scratch/isometer"
tar -c --exclude={./.git,./node_modules,./build-*,obj.target} --format posix . | tar -x -C "$scratch/isometer"
ln -s "$checkout/node_modules" "$scratch/isometer"
make_project root
make_project user

follow_page README.md root "$scratch/isometer"
follow_the_rest &
followers=($!)
for page in docs/guides/*.md; do
  follow_guide "$page" &
  followers+=($!)
done
for follower in "${followers[@]}"; do wait "$follower"; done
