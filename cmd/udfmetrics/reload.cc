#include <iostream>

#include "commands.h"
#include "ingest/control_client.h"

namespace udfmetrics::cmd {

int Reload(const std::string& socket) {
  std::cout << ingest::AskDaemon(socket, "reload") << '\n';
  return 0;
}

}  // namespace udfmetrics::cmd
