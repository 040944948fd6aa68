#include <iostream>

#include "commands.h"
#include "config/load.h"

namespace udfmetrics::cmd {

int CheckConfig(const config::Sources& sources) {
  std::cout << config::Format(config::Load(sources));
  return 0;
}

}  // namespace udfmetrics::cmd
