# shellcheck shell=bash
# Too short to judge memory, but not to find a leaked descriptor, thread, cgroup or zombie.
SOAK_SECONDS=15 npm run --silent soak
