#pragma once

#include "config/settings.h"

namespace udfmetrics::daemon {

// Sends spdlog's output to standard error, one line for each message, as the settings ask.
void ConfigureLog(const config::Settings& settings);

}  // namespace udfmetrics::daemon
