#pragma once

#include "config/load.h"

namespace udfmetrics::daemon {

// Runs the daemon until a signal ends it. Throws std::runtime_error, with a message for the user,
// if it cannot start.
void Serve(const config::Sources& sources);

}  // namespace udfmetrics::daemon
