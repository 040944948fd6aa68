// Prometheus' standard web configuration file.
#pragma once

#include <chrono>
#include <map>
#include <memory>
#include <string>

#include "http/message.h"
#include "http/tls.h"

namespace udfmetrics::http {

struct WebConfig {
  std::shared_ptr<const TlsContext> tls;     // null: plain HTTP
  std::map<std::string, std::string> users;  // name to bcrypt hash; none: no login is needed
  Headers headers;                           // of every response
  std::chrono::nanoseconds rate_interval{};  // one request is earned in this time; 0: no limit
  int rate_burst = 0;
};

// An empty `path` gives the defaults. Throws std::runtime_error, with a message that holds no
// secret, for anything that is unknown or cannot be honoured.
WebConfig LoadWebConfig(const std::string& path);

// Throws std::runtime_error unless `path` is a readable regular file of at most 4 MiB.
std::string ReadSmallFile(const std::string& path);

}  // namespace udfmetrics::http
