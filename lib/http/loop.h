// An event loop and its TCP streams: all that this folder takes from Asio, which is slow to
// compile.
#pragma once

#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <system_error>

#include "http/tls.h"

namespace udfmetrics::http {

using Clock = std::chrono::steady_clock;

// Plain or TLS. It has one operation at a time, whose callback must keep it and the buffer alive.
class Stream {
 public:
  using Done = std::function<void(std::error_code)>;

  virtual ~Stream() = default;
  virtual void Connect(const std::string& host, uint16_t port, Done done) = 0;
  // Makes the handshake. A server that is not `host` is refused; servers give no `host`.
  virtual void StartTls(std::shared_ptr<const TlsContext> context, const std::string& host,
                        Done done) = 0;
  // Gives 0 bytes once the stream has ended, for whatever reason.
  virtual void Read(std::span<char> buffer, std::function<void(size_t)> done) = 0;
  virtual void Write(std::string_view bytes, Done done) = 0;
  // Tells the peer that nothing more will be written.
  virtual void EndWriting(Done done) = 0;
  // Replaces the deadline. `expired` may run after the stream is gone.
  virtual void ExpireAfter(Clock::duration timeout, std::function<void()> expired) = 0;
  // Fails the pending operation. With `reset`, what is still unsent is dropped.
  virtual void Close(bool reset) = 0;
  virtual std::string peer() const = 0;
};

// Streams must not outlive their loop.
class Loop {
 public:
  using Task = std::function<void()>;
  using Poster = std::function<void(Task)>;

  Loop();
  ~Loop();

  // Binds the first free one of `ports` and returns it, or throws std::runtime_error. After
  // `failed`, accepting pauses for a moment.
  uint16_t Listen(const std::string& host, std::span<const uint16_t> ports,
                  std::function<void(std::unique_ptr<Stream>)> accepted, Stream::Done failed);
  std::unique_ptr<Stream> NewStream();

  // Runs `task` later, in place of the previous such task unless that is already due.
  void After(Clock::duration delay, Task task);

  // Runs callbacks until Stop(). Those that throw are reported to `failed`.
  void Run(const std::function<void(const std::exception&)>& failed);
  // Callable from any thread.
  void Stop();
  // Runs tasks on the loop. Callable from any thread, and harmless once the loop is gone.
  Poster poster() const;

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace udfmetrics::http
