// `stack` and `profile`, which put the same question to the workers.
#include <unistd.h>

#include <cmath>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <system_error>

#include "commands.h"
#include "diagnose/flame_graph.h"
#include "diagnose/stack_text.h"
#include "ingest/control_client.h"

namespace udfmetrics::cmd {
namespace {

std::vector<diagnose::Worker> AskForStacks(const std::string& socket, wire::StackRequest request,
                                           const std::string& filter) {
  std::string argument;
  wire::Encoder{argument}(request);
  const std::chrono::seconds timeout((request.millis / 1000) + 30);
  return diagnose::ReadReports(ingest::AskDaemon(socket, "stacks", argument, timeout), filter);
}

}  // namespace

int Stack(const std::string& socket, const StackOptions& options) {
  std::cout << diagnose::StackText(AskForStacks(socket, {}, options.filter), options.all);
  return 0;
}

int Profile(const std::string& socket, const ProfileOptions& options) {
  const std::string path = options.output.value_or(options.folded ? "-" : "profile.svg");
  const auto cannot_write = [&path] {
    return std::system_error(errno, std::generic_category(), "cannot write " + path);
  };
  // Before the wait, and without touching a file that is there.
  const auto directory = std::filesystem::absolute(path).parent_path();
  if (path != "-" && access(path.c_str(), W_OK) != 0 &&
      (errno != ENOENT || access(directory.c_str(), W_OK) != 0)) {
    throw cannot_write();
  }
  const auto millis = static_cast<uint32_t>(std::lround(options.seconds * 1000));
  const auto workers = AskForStacks(socket, {millis, options.idle}, options.filter);
  const diagnose::ProfileNode root = diagnose::MergeProfiles(workers, options.lines);
  const std::string text =
      options.folded ? diagnose::FoldedStacks(root) : diagnose::FlameGraph(root, options.seconds);
  std::cerr << diagnose::ProfileSummary(workers, root);
  if (path == "-") {
    std::cout << text;
  } else if (std::ofstream(path) << text << std::flush) {
    std::cerr << "Wrote " << path << '\n';
  } else {
    throw cannot_write();
  }
  return 0;
}

}  // namespace udfmetrics::cmd
