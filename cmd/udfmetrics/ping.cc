#include <iostream>

#include "commands.h"
#include "ingest/control_client.h"

namespace udfmetrics::cmd {

int Ping(const std::string& socket) {
  std::cout << ingest::AskDaemon(socket, "ping", {}, std::chrono::seconds(5)) << '\n';
  return 0;
}

}  // namespace udfmetrics::cmd
