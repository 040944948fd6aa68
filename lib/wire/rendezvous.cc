#include "wire/rendezvous.h"

#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <charconv>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

namespace udfmetrics::wire {
namespace {

constexpr const char* kSharedDirectory = "/run/udfmetrics";

std::string PrivateDirectory() { return "/tmp/udfmetrics-" + std::to_string(geteuid()); }

std::filesystem::path ParentOf(std::string_view socket) {
  const auto parent = std::filesystem::path(socket).parent_path();
  return parent.empty() ? "." : parent;
}

}  // namespace

std::string DefaultSocketPath() {
  const char* chosen = std::getenv("UDFMETRICS_SOCKET");
  if (chosen != nullptr && *chosen != '\0') return chosen;
  std::error_code ignored;
  const bool shared = std::filesystem::is_directory(kSharedDirectory, ignored);
  return (shared ? kSharedDirectory : PrivateDirectory()) + "/udfmetrics.sock";
}

std::string CellDirectory(std::string_view socket) { return std::string(socket) + ".d"; }

std::string PluginSign(std::string_view socket) { return std::string(socket) + ".plugin"; }

bool IsTrusted(std::string_view socket) {
  const auto parent = ParentOf(socket);
  struct stat status{};
  return parent != PrivateDirectory() ||
         (lstat(parent.c_str(), &status) == 0 && S_ISDIR(status.st_mode) &&
          status.st_uid == geteuid() && (status.st_mode & (S_IWGRP | S_IWOTH)) == 0);
}

std::error_code PrepareDirectories(std::string_view socket) {
  const auto parent = ParentOf(socket);
  std::error_code error;
  if (parent == PrivateDirectory()) {
    mkdir(parent.c_str(), 0700);
    if (!IsTrusted(socket)) return std::make_error_code(std::errc::permission_denied);
  } else if (std::filesystem::create_directories(parent, error); error) {
    return error;
  }
  const std::string cells = CellDirectory(socket);
  if (mkdir(cells.c_str(), 0700) != 0) {
    return {errno == EEXIST ? 0 : errno, std::generic_category()};
  }
  struct stat status{};
  if (stat(parent.c_str(), &status) == 0 && (status.st_mode & S_IWOTH) == 0) {
    // Fails, harmlessly, when we are not in that group.
    std::ignore = chown(cells.c_str(), static_cast<uid_t>(-1), status.st_gid);
  }
  return {chmod(cells.c_str(), 02770) == 0 ? 0 : errno, std::generic_category()};
}

std::string CellFileName(uint64_t worker) {
  std::array<char, 24> name{};
  std::snprintf(name.data(), name.size(), "%016" PRIx64 ".cells", worker);
  return name.data();
}

std::optional<uint64_t> WorkerOfCellFile(std::string_view name) {
  uint64_t worker = 0;
  std::from_chars(name.data(), name.data() + name.size(), worker, 16);
  if (worker == 0 || name != CellFileName(worker)) return std::nullopt;
  return worker;
}

}  // namespace udfmetrics::wire
