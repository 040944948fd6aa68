#pragma once

#include <array>
#include <cstdint>

#include "metric/cells.h"
#include "metric/sketch.h"

namespace udfmetrics {

// A reading of a PageCell, or the difference between two readings.
struct Page {
  // Reads `cell` and takes its extremes, which start afresh.
  static Page Take(int32_t index, PageCell& cell);

  uint64_t Count() const;
  void Fields(auto&& visit) { visit(index, fractions, sum, origin, squares, min, max, counts); }

  int32_t index = 0;
  uint8_t fractions = 0;  // 1 if it holds a small value that is not a whole number
  double sum = 0;
  double origin = 0;
  double squares = 0;
  double min = PageCell::kNone;
  double max = -PageCell::kNone;
  std::array<uint64_t, kPageSlots> counts{};
};

}  // namespace udfmetrics
