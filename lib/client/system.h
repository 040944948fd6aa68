// Small wrappers around the operating system.
#pragma once

#include <unistd.h>

#include <chrono>
#include <functional>
#include <utility>

namespace udfmetrics::client {

using Clock = std::chrono::steady_clock;

// Runs `work` on a detached thread that leaves signals to the worker's own threads. Returns false
// if the process may have no more threads.
bool StartThread(const char* name, std::function<void()> work);

// Owns a file descriptor.
class Descriptor {
 public:
  Descriptor() = default;
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { Reset(); }

  void Reset(int number = -1) {
    if (const int old = std::exchange(number_, number); old >= 0) close(old);
  }
  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }

 private:
  int number_ = -1;
};

}  // namespace udfmetrics::client
