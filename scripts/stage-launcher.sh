#!/bin/sh
# prebuildify stages only the addon; the launcher must sit beside it.
exec "$PREBUILD_STRIP_BIN" -o "prebuilds/$PREBUILD_PLATFORM-$PREBUILD_ARCH/isometer-launcher" build/Release/isometer-launcher
