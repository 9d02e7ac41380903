#pragma once

#include <napi.h>

namespace isometer {

// Each adds one area's functions to the addon. Their types are in lib/native/.

}  // namespace isometer
