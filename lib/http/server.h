#pragma once

#include <cstdint>
#include <memory>
#include <string_view>

#include "config/settings.h"
#include "http/backend.h"

namespace udfmetrics::http {

// The HTTP listener. It serves on a thread of its own from construction to destruction.
class Server {
 public:
  // Binds the first free one of the Prometheus ports. Throws std::runtime_error, with a message
  // for the user, if there is none or if the web configuration cannot be honoured.
  Server(const config::Settings& settings, Backend backend);
  ~Server();

  uint16_t port() const;
  std::string_view scheme() const;  // "http" or "https"

  // Applies limits, time-outs and the web configuration, but not the address. Callable from any
  // thread. Throws std::runtime_error, and changes nothing, if they cannot be honoured.
  void Reconfigure(const config::Settings& settings);

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace udfmetrics::http
