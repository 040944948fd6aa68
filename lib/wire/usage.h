#pragma once

#include "wire/frames.h"

namespace udfmetrics::wire {

// What this process has used so far. Without /proc, its memory reads 0.
Usage OwnUsage();

}  // namespace udfmetrics::wire
