#pragma once

#include <atomic>
#include <condition_variable>
#include <cstdint>
#include <mutex>
#include <optional>
#include <string>

#include "client/callbacks.h"
#include "client/cell_file.h"
#include "client/diagnostics.h"
#include "client/system.h"
#include "wire/cell_log.h"

namespace udfmetrics::client {

// The thread that talks to the daemon. It reads cells and never blocks their writers. A new push
// waits until the last is sent, so a stopped daemon costs one push of memory and no reconnects.
// It must outlive its threads, so it is never destroyed.
class Pusher {
 public:
  struct Sources {
    CellFile* file;
    Callbacks* callbacks;
    Diagnostics* diagnostics;
    std::mutex* fork_lock;  // held across fork, so that a child knows every descriptor it got
  };

  // The caller holds the fork lock.
  Pusher(std::string socket, wire::Hello hello, Sources sources);

  // Pushes a last time and says Bye. Gives up on a daemon that does not read.
  void Finish();
  // In a forked child: closes the parent's descriptors.
  void Abandon();

 private:
  void Run();
  void Wait();
  void Wake();
  void Connect();
  void Disconnect(Clock::duration pause);
  void Push();
  void ReportUsage(bool always);
  void Send();
  void Receive();
  void Answer(wire::Request request);
  void QueueReply(uint64_t connection, uint32_t request, std::string_view text);

  const std::string path_;
  const Sources sources_;
  Descriptor wake_;
  std::atomic<bool> finishing_{false};
  std::atomic<size_t> handlers_{0};

  // Of the pusher's thread alone.
  wire::Hello hello_;
  Descriptor socket_;
  wire::CellScanner scanner_;
  std::string in_;
  std::string out_;
  size_t sent_ = 0;
  Clock::time_point due_;                       // of the next push or attempt to connect
  std::optional<Clock::time_point> last_scan_;  // on this connection
  uint64_t reported_bytes_ = 0;
  uint32_t round_ = 0;
  bool collect_ = false;
  bool said_bye_ = false;

  std::mutex mutex_;
  std::condition_variable finished_changed_;
  bool finished_ = false;
  uint64_t connection_ = 0;
  std::string replies_;
};

}  // namespace udfmetrics::client
