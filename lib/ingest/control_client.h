#pragma once

#include <chrono>
#include <string>

namespace udfmetrics::ingest {

// Sends one command to the daemon on `socket` and returns its answer. Throws std::runtime_error,
// with a message for the user, if there is no daemon, it refuses, or it is quiet for `timeout`.
std::string AskDaemon(const std::string& socket, const std::string& command,
                      const std::string& argument = {},
                      std::chrono::seconds timeout = std::chrono::seconds(30));

}  // namespace udfmetrics::ingest
