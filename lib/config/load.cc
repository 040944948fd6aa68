#include "config/load.h"

#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "config/yaml.h"

namespace udfmetrics::config {
namespace {

namespace fs = std::filesystem;

Environment CurrentEnvironment() {
  Environment environment;
  for (char* const* entry = environ; *entry != nullptr; ++entry) {
    const std::string_view pair = *entry;
    const size_t equals = pair.find('=');
    if (equals != std::string_view::npos && equals + 1 < pair.size()) {
      environment.emplace(pair.substr(0, equals), pair.substr(equals + 1));
    }
  }
  return environment;
}

// Reads one byte past the limit, so that the parser sees and refuses a file that is too large.
std::string ReadBounded(const std::string& path, const std::string& cure) {
  std::string text(kMaxConfigBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  if (!file || file.read(text.data(), static_cast<std::streamsize>(text.size())).bad()) {
    const std::string cause = std::generic_category().message(errno);
    throw Error(path + ": cannot be read (" + cause + "); " + cure);
  }
  text.resize(file.gcount());
  return text;
}

}  // namespace

Loaded Load(const Sources& sources) {
  Inputs inputs{.environment = CurrentEnvironment(), .defines = sources.defines};
  const Environment& environment = inputs.environment;
  const bool direct = environment.contains("FLINK_CONF_DIR");
  const std::string variable = direct ? "FLINK_CONF_DIR" : "FLINK_HOME";
  std::optional<fs::path> flink_file;
  Strings notes;
  std::error_code ignored;
  if (environment.contains(variable)) {
    const fs::path directory = fs::path(environment.at(variable)) / (direct ? "" : "conf");
    const bool legacy = fs::exists(directory / "flink-conf.yaml", ignored);
    flink_file = directory / (legacy ? "flink-conf.yaml" : "config.yaml");
    if (legacy && !sources.file && fs::exists(directory / "config.yaml", ignored)) {
      notes.push_back("read " + flink_file->string() +
                      " and not the config.yaml next to it, as Flink 1.19 and 1.20 do");
    }
  }
  if (sources.file) {
    inputs.path = *sources.file;
    inputs.text = ReadBounded(inputs.path, "give --config the path of a file");
    inputs.in_flink_directory = flink_file && fs::equivalent(*flink_file, inputs.path, ignored);
  } else if (flink_file) {
    inputs.path = flink_file->string();
    inputs.text = ReadBounded(inputs.path, "correct or unset " + variable + ", or use --config");
    inputs.in_flink_directory = true;
  }
  Loaded loaded = Resolve(inputs);
  loaded.notes.insert(loaded.notes.begin(), notes.begin(), notes.end());
  return loaded;
}

std::string Format(const Loaded& loaded) {
  constexpr size_t kOriginColumn = 64;
  std::string text;
  for (const auto& note : loaded.notes) text += "# " + note + "\n";
  for (const auto& entry : loaded.effective) {
    std::string line = YamlScalar(entry.key) + ": " + YamlScalar(entry.value);
    line.resize(std::max(line.size(), kOriginColumn), ' ');
    text += line + "  # " + entry.origin + "\n";
  }
  return text;
}

}  // namespace udfmetrics::config
