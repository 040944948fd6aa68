// Turns Flink-style configuration into the daemon's settings. docs/configuration.md has the rules.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "config/error.h"
#include "config/properties.h"
#include "config/settings.h"

namespace udfmetrics::config {

struct Sources {
  std::optional<std::string> file;
  std::vector<std::string> defines;  // "key=value"
};

struct Entry {
  std::string key;
  std::string value;   // in one standard spelling; a secret is "******"
  std::string origin;  // such as "default", "config.yaml:12", "FLINK_PROPERTIES:2" or "-D"
};

struct Loaded {
  Settings settings;
  std::vector<Entry> effective;
  std::vector<std::string> notes;  // for the daemon to log
};

// Reads `sources.file`, else the file in FLINK_CONF_DIR or $FLINK_HOME/conf, else none; then
// FLINK_PROPERTIES; then the defines. Throws Error.
Loaded Load(const Sources& sources);

// Everything that Load() reads.
struct Inputs {
  std::string path;  // for messages, and to tell flink-conf.yaml from YAML
  std::string text;
  bool in_flink_directory = false;
  Environment environment;
  std::vector<std::string> defines;
};

// Load() without the reading. Throws Error.
Loaded Resolve(const Inputs& inputs);

// The notes as comments, then one line of YAML for each effective setting, with its origin.
std::string Format(const Loaded& loaded);

}  // namespace udfmetrics::config
