#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "http/loop.h"
#include "http/message.h"

namespace udfmetrics::http {

struct Endpoint {
  std::string host;
  uint16_t port = 0;
  std::shared_ptr<const TlsContext> tls;  // null: plain HTTP
  Clock::duration connect_timeout{};
  Clock::duration response_timeout{};
};

// Sends a whole formatted `request` on a connection of its own. `done` runs once, on the loop. If
// no response came, its status is 0 and its text says why.
void Fetch(Loop& loop, const Endpoint& endpoint, std::string request,
           std::function<void(const Response&)> done);

}  // namespace udfmetrics::http
