# shellcheck shell=bash
# Sourced by the stages that work on a copy of the built checkout.

# shellcheck disable=SC2034
as_nobody=(setpriv --reuid=65534 --regid=65534 --clear-groups)

# Moves into a copy that nobody owns: a plain user may not be able to reach the checkout, or write to it.
enter_copy() {
  scratch=$(mktemp -d)
  trap 'rm -rf "$scratch"' EXIT
  mkdir "$scratch/isometer"
  # Another stage may be running: status 1 says only that a file changed meanwhile.
  { tar -c --exclude ./.git --exclude './build-[cfs]*' --exclude obj.target --format posix . || (($? == 1)); } |
    tar -x -C "$scratch/isometer"
  chown -R 65534:65534 "$scratch"
  chmod 755 "$scratch"
  cd "$scratch/isometer" || exit
}
