// Decides which `metrics.reporter.<name>.*` blocks are the daemon's, and reads them.
#pragma once

#include "config/load.h"

namespace udfmetrics::config {

// Fills in the reporters and `expects_plugin`. Returns true if Flink serves Prometheus itself, so
// that the daemon runs beside it. Throws Error.
bool ReadReporters(const Properties& properties, char delimiter, Loaded& loaded);

}  // namespace udfmetrics::config
