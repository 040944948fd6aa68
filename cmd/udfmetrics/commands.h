// The subcommands. Each returns the exit status, or throws std::exception with a message for the
// user.
#pragma once

#include <string>

#include "config/load.h"

namespace udfmetrics::cmd {

int CheckConfig(const config::Sources& sources);
int Ping(const std::string& socket);
int Reload(const std::string& socket);

}  // namespace udfmetrics::cmd
