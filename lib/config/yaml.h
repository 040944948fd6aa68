// YAML, by way of yaml-cpp.
#pragma once

#include <string>

#include "config/properties.h"

namespace udfmetrics::config {

// Flattens nested maps by joining their keys with dots. Nesting, and the size after aliases are
// expanded, are bounded. Throws Error, which starts with `path` or else "line", and never quotes
// the text.
Properties ParseYaml(const std::string& path, const std::string& text);

// `text` as a YAML scalar on one line.
std::string YamlScalar(const std::string& text);

}  // namespace udfmetrics::config
