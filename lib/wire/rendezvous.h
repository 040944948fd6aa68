// Where workers and the daemon find each other on the file system.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <system_error>

namespace udfmetrics::wire {

// UDFMETRICS_SOCKET; else udfmetrics.sock in /run/udfmetrics if that directory exists; else in
// /tmp/udfmetrics-<uid>.
std::string DefaultSocketPath();

// `<socket>.d`, which holds the cell files.
std::string CellDirectory(std::string_view socket);

// `<socket>.plugin`, an empty file that Flink's plugin keeps while no daemon answers it.
std::string PluginSign(std::string_view socket);

// Creates the socket's directory and the cell directory where they are missing. The cell directory
// gets mode 2770 and the group of its parent. Fails for a per-user directory that is not ours
// alone: anyone can create that name, so nothing in it may be used or connected to.
std::error_code PrepareDirectories(std::string_view socket);

// False if `socket` lies in a per-user directory that is not ours alone.
bool IsTrusted(std::string_view socket);

// A cell file is named after its worker: 16 hex digits and ".cells". The worker holds a write lock
// on it (F_OFD_SETLK), taken before the header is written, for as long as it lives.
std::string CellFileName(uint64_t worker);
std::optional<uint64_t> WorkerOfCellFile(std::string_view name);

}  // namespace udfmetrics::wire
