#pragma once

#include <cstdint>

namespace isometer {

// Changes when a CPU goes offline or comes online. It looks at most four times a second, whoever asks.
uint64_t hotplug_generation();

}  // namespace isometer
