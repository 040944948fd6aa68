// Serves the metrics that another library keeps. <udfmetrics/prometheus.h> is built on this.
#pragma once

#include <udfmetrics/client.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#pragma GCC visibility push(default)

namespace udfmetrics {

// Takes the readings of one collection. Names and labels are served as they are.
//
// Totals are the source's running totals. One that falls is taken to have started again from zero,
// and the served total goes on growing.
class Samples {
 public:
  struct Series {
    std::string_view name;
    std::string_view help;
    Variables labels;
  };

  virtual void Counter(const Series& series, double total) = 0;
  // A gauge that is NaN, or missing from a collection, is absent.
  virtual void Gauge(const Series& series, double value, GaugeMerge merge) = 0;
  // `bounds` are finite and ascending. `counts` are not cumulative, and end with the one for +Inf.
  virtual void Histogram(const Series& series, const std::vector<double>& bounds,
                         const std::vector<uint64_t>& counts, double sum) = 0;

 protected:
  ~Samples() = default;
};

// Calls `collect` at each scrape, under the rules of Gauge::Watch, and also when it is constructed
// and destroyed. What the source gains after the last call is lost if the process is killed.
class Importer {
 public:
  explicit Importer(std::function<void(Samples&)> collect);
  Importer(const Importer&) = delete;
  Importer& operator=(const Importer&) = delete;
  ~Importer();

 private:
  class State;
  std::unique_ptr<State> state_;
  Registration registration_;
};

}  // namespace udfmetrics

#pragma GCC visibility pop
