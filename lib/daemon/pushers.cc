#include "daemon/pushers.h"

#include <atomic>

namespace udfmetrics::daemon {

void Pushers::Configure(const std::vector<config::Influx>& outputs) {
  if (!running_.empty()) {
    // Ending a pusher waits for its name lookup, which must not hold up ingest.
    disposal_ = std::jthread([old = std::exchange(running_, {}),
                              earlier = std::move(disposal_)]() mutable { old.clear(); });
  }
  for (const config::Influx& output : outputs) {
    running_.push_back(std::make_unique<http::InfluxPusher>(output, snapshot_, refused_));
  }
}

void Pushers::Flush(const std::function<void()>& done) {
  if (running_.empty()) return done();
  const auto left = std::make_shared<std::atomic<size_t>>(running_.size());
  for (const auto& pusher : running_) {
    pusher->Flush([left, done] {
      if (--*left == 0) done();
    });
  }
}

}  // namespace udfmetrics::daemon
