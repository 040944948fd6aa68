#pragma once

#include <array>
#include <cstdint>
#include <limits>

#include "metric/kind.h"

namespace udfmetrics {

// The figures that describe recent observations. With none, they are NaN.
struct Statistics {
  static constexpr double kNaN = std::numeric_limits<double>::quiet_NaN();
  void Fields(auto&& visit) { visit(size, min, max, mean, stddev, quantiles); }

  uint64_t size = 0;
  double min = kNaN;
  double max = kNaN;
  double mean = kNaN;
  double stddev = kNaN;  // of a sample, dividing by size - 1, as Flink does
  std::array<double, kQuantiles.size()> quantiles = {kNaN, kNaN, kNaN, kNaN, kNaN, kNaN};
};

}  // namespace udfmetrics
